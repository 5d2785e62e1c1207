#include "collector/sampling/thread_meter.hpp"

#include <algorithm>
#include <utility>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// Threads that want this much CPU are read at every sample.
constexpr Percent kActiveDemand = 1;
// A thread that ran less than this since it was last read only polls.
constexpr std::uint64_t kPollingNanoseconds = 4'000'000;

Percent rate_of(std::uint64_t nanoseconds, Seconds span) {
  return std::min(100.0F, percent_of(nanoseconds, span * 1e9));
}

}  // namespace

Percent system_part(Percent cpu_percent, const TaskStat& before, const TaskStat& after) {
  const auto share = percent_of(saturating_sub(after.system_ticks, before.system_ticks),
                                saturating_sub(after.cpu_ticks, before.cpu_ticks));
  return cpu_percent * std::min(1.0F, share / 100);
}

std::uint64_t ThreadMeter::read(Kernel& kernel, const ProcessState& process, Pid tid, Thread& thread, SampleTime time) {
  const bool keep_open = tid == process.id.pid || thread.demand() >= kActiveDemand;
  if (!keep_open) thread.schedstat = {};
  const auto text = kernel.read(thread_path(process.id.pid, tid, "schedstat"), keep_open ? &thread.schedstat : nullptr);
  const auto before = std::exchange(thread.times, text ? parse_schedstat(*text) : std::nullopt);
  const auto unread_for = time.now - std::exchange(thread.read_at, time.now);
  thread.cpu_percent = thread.wait_percent = std::nullopt;
  if (!before || !thread.times || time.interval <= 0) {
    thread.ran_at = time.now;
    return 0;
  }

  const auto ran = saturating_sub(thread.times->run_nanoseconds, before->run_nanoseconds);
  const auto waited = saturating_sub(thread.times->wait_nanoseconds, before->wait_nanoseconds);
  // More than polling would have had the thread read sooner, so it happened in this interval.
  const auto span = ran < kPollingNanoseconds ? unread_for : std::min(unread_for, time.interval);
  thread.switches_per_second = percent_of(saturating_sub(thread.times->slices, before->slices), span * 100);
  thread.cpu_percent = rate_of(ran, span);
  thread.wait_percent = std::min(rate_of(waited, span), 100 - *thread.cpu_percent);
  // A wait is booked only when it ends, so a starved thread's comes in lumps. What does not fit is carried over.
  const auto counted = static_cast<std::uint64_t>(*thread.wait_percent * span * 1e7);
  thread.times->wait_nanoseconds -= std::min(saturating_sub(waited, counted), std::uint64_t{500'000'000});
  if (ran > 0) thread.ran_at = time.now;
  return ran;
}

void ThreadMeter::read_the_rest(Kernel& kernel, const ProcessState& process, const TaskStat& stat, SampleTime time) {
  const Pid pid = process.id.pid;
  const bool known_before = !threads_.empty();
  const auto listed =
      stat.thread_count == 1 ? std::vector<NumberedEntry>{{pid}} : kernel.list_numbers(process_path(pid, "task"));
  std::map<Pid, Thread> living;
  for (const auto& entry : listed) {
    auto known = threads_.extract(entry.number);
    auto& thread = living[entry.number];
    if (known) {
      thread = std::move(known.mapped());
    } else if (known_before || process.age <= time.interval) {
      // It was born since the last listing, so its counters started from zero.
      thread.times.emplace();
      thread.ran_at = thread.read_at = time.now - time.interval;
    }
    if (!known || thread.read_at < time.now) read(kernel, process, entry.number, thread, time);
  }
  threads_ = std::move(living);
  unexplained_nanoseconds_ = 0;
}

void ThreadMeter::measure(Kernel& kernel, const TaskStat& stat, const Request& request, ProcessState& process) {
  const auto time = request.time;
  const Pid pid = process.id.pid;
  unexplained_nanoseconds_ += static_cast<std::int64_t>(request.ran_nanoseconds.value_or(0));
  for (auto& [tid, thread] : threads_) {
    if (request.ran_nanoseconds == 0U && thread.times && stat.state != 'R') {
      thread.cpu_percent = thread.wait_percent = thread.switches_per_second = 0.0F;
      thread.read_at = time.now;
    } else if (tid == pid || thread.demand() >= kActiveDemand) {
      unexplained_nanoseconds_ -= static_cast<std::int64_t>(read(kernel, process, tid, thread, time));
    }
  }
  const auto tolerance = std::min(static_cast<double>(kPollingNanoseconds), time.interval * 5e6);
  if (!request.ran_nanoseconds || request.viewed || threads_.size() != stat.thread_count ||
      static_cast<double>(unexplained_nanoseconds_) > tolerance) {
    read_the_rest(kernel, process, stat, time);
  }

  for (auto& [tid, thread] : threads_) {
    if (thread.wait_percent) process.wait_percent = process.wait_percent.value_or(0) + *thread.wait_percent;
    if (thread.times) {
      process.switches_per_second = process.switches_per_second.value_or(0) + thread.switches_per_second;
    }
    if (tid == pid) process.still_for = time.now - thread.ran_at;
    if (thread.demand() < kBusyThreadDemand && !request.viewed) {
      thread.stat = {};
      thread.last_stat.reset();
      continue;
    }
    // The process's own stat describes its main thread.
    const auto own = tid == pid ? stat : read_task_stat(kernel, thread_path(pid, tid, "stat"), &thread.stat);
    const auto affinity = tid == pid ? process.affinity : kernel.affinity(tid);
    if (!own || !affinity) continue;
    auto& listed = process.threads.emplace_back(
        ThreadState{tid, own->name, own->state, thread.cpu_percent, thread.wait_percent, *affinity, own->last_cpu, ""});
    if (thread.times) listed.cpu_time = static_cast<float>(thread.times->run_nanoseconds) / 1e9F;
    if (request.viewed && own->state != 'R') listed.wchan = read_wchan(kernel, thread_path(pid, tid, "wchan"));
    if (tid == pid) continue;
    const auto before = std::exchange(thread.last_stat, std::make_unique<TaskStat>(*own));
    listed.system_percent = system_part(listed.cpu_percent.value_or(0), before ? *before : TaskStat(), *own);
  }
  // The process's own stat has the times of all threads.
  auto rest = process.system_percent;
  for (const auto& listed : process.threads) {
    rest = rest ? std::optional(*rest - listed.system_percent.value_or(0)) : std::nullopt;
  }
  for (auto& listed : process.threads) {
    if (listed.tid == pid && rest) listed.system_percent = std::clamp(*rest, 0.0F, listed.cpu_percent.value_or(0));
  }
}

}  // namespace jobtop
