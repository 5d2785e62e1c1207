#include "collector/sampling/process_meter.hpp"

#include <algorithm>
#include <utility>

namespace jobtop {
namespace {

constexpr Seconds kQuietTrafficPeriod = 5;

std::optional<float> counter_rate(std::optional<std::uint64_t> now, std::optional<std::uint64_t> before, Seconds span) {
  if (!now || !before || span <= 0) return std::nullopt;
  return static_cast<float>(static_cast<double>(saturating_sub(*now, *before)) / span);
}

}  // namespace

Seconds ProcessMeter::cpu_time() const {
  if (clock_nanoseconds_) return static_cast<Seconds>(*clock_nanoseconds_) / 1e9;
  return static_cast<Seconds>(stat_.cpu_ticks) / ticks_per_second();
}

Seconds ProcessMeter::family_cpu_time() const {
  return cpu_time() + static_cast<Seconds>(stat_.children_ticks) / ticks_per_second();
}

bool ProcessMeter::refresh(Kernel& kernel, SampleTime time) {
  const bool newborn = !refreshed_before_ && age(time.now) <= time.interval;
  const bool comparable = time.interval > 0 && (refreshed_before_ || newborn);
  const auto cpu_before = newborn ? 0 : cpu_time();
  const auto before = newborn ? TaskStat() : stat_;
  const auto clock_before = std::exchange(clock_nanoseconds_, kernel.cpu_nanoseconds(id_.pid));
  ran_nanoseconds_.reset();
  if (clock_nanoseconds_ && clock_before) ran_nanoseconds_ = saturating_sub(*clock_nanoseconds_, *clock_before);

  // Also when it has not run: it can lose pages to reclaim, or its parent, all the same.
  auto stat = read_task_stat(kernel, process_path(id_.pid, "stat"), &stat_file_);
  if (!stat || stat->start_ticks != id_.start_ticks) return false;
  stat_ = std::move(*stat);
  refreshed_before_ = true;
  cpu_percent_ = system_percent_ = minor_fault_rate_ = major_fault_rate_ = std::nullopt;
  if (comparable) {
    cpu_percent_ = percent_of(std::max(0.0, cpu_time() - cpu_before), time.interval);
    system_percent_ = system_part(*cpu_percent_, before, stat_);
    minor_fault_rate_ = counter_rate(stat_.minor_faults, before.minor_faults, time.interval);
    major_fault_rate_ = counter_rate(stat_.major_faults, before.major_faults, time.interval);
  }
  return true;
}

void ProcessMeter::read_memory(Kernel& kernel) {
  const auto pages = stat_.rss_pages;
  const auto drift =
      saturating_sub(pages, memory_.read_at_rss_pages) + saturating_sub(memory_.read_at_rss_pages, pages);
  if (memory_.rss && drift * page_bytes() < 64 * kKiB) return;
  const auto text = kernel.read(thread_path(id_.pid, living_thread_of(kernel, id_.pid, stat_), "status")).value_or("");
  memory_ = {stat_.state == 'Z' ? ~std::uint64_t{0} >> 20U : pages, keyed_number(text, "VmRSS"),
             keyed_number(text, "RssAnon"), keyed_number(text, "VmHWM"), keyed_number(text, "VmSwap")};
  if (stat_.state == 'Z' && stat_.thread_count <= 1) memory_.rss = 0;
}

void ProcessMeter::read_traffic(Kernel& kernel, SampleTime time) {
  if (ran_nanoseconds_ == 0U && traffic_.read) {
    traffic_.read_rate = traffic_.write_rate = traffic_.call_rate = 0.0F;
    return;
  }
  // The first intervals are too short to tell.
  first_read_at_ = first_read_at_.value_or(time.now);
  const bool quiet = time.now - *first_read_at_ > kQuietTrafficPeriod && traffic_.read_rate &&
                     *traffic_.read_rate + traffic_.write_rate.value_or(0) < kKiB;
  if (quiet && time.now - traffic_.read_at < kQuietTrafficPeriod) return;
  // rchar and wchar, because the counts of block I/O miss network file systems and the page cache.
  const auto text = kernel.read(process_path(id_.pid, "io")).value_or("");
  const auto read = keyed_number(text, "rchar");
  const auto written = keyed_number(text, "wchar");
  const auto calls =
      read ? std::optional(keyed_number(text, "syscr").value_or(0) + keyed_number(text, "syscw").value_or(0))
           : std::nullopt;
  const auto span = time.now - traffic_.read_at;
  traffic_ = {time.now,
              read,
              written,
              counter_rate(read, traffic_.read, span),
              counter_rate(written, traffic_.written, span),
              calls,
              counter_rate(calls, traffic_.calls, span)};
}

ProcessState ProcessMeter::measure(Kernel& kernel, SampleTime time, bool viewed) {
  read_memory(kernel);
  read_traffic(kernel, time);
  ProcessState process;
  process.id = id_;
  process.ppid = stat_.ppid;
  process.name = stat_.name;
  process.state = stat_.state;
  process.thread_count = stat_.thread_count;
  process.affinity = kernel.affinity(id_.pid).value_or(CpuSet());
  process.last_cpu = stat_.last_cpu;
  process.cpu_percent = cpu_percent_;
  process.major_faults_per_second = major_fault_rate_;
  process.minor_faults_per_second = minor_fault_rate_;
  process.system_percent = system_percent_;
  process.io_calls_per_second = traffic_.call_rate;
  process.rss_bytes = memory_.rss;
  process.anonymous_bytes = memory_.anonymous;
  process.peak_rss_bytes = memory_.peak;
  process.swap_bytes = memory_.swap;
  process.read_bytes_per_second = traffic_.read_rate;
  process.write_bytes_per_second = traffic_.write_rate;
  if (ran_nanoseconds_ > 0U) process.idle_seconds = 0;
  process.age = age(time.now);
  process.cpu_time = cpu_time();
  process.system_time = static_cast<float>(static_cast<Seconds>(stat_.system_ticks) / ticks_per_second());
  process.io_calls = static_cast<float>(traffic_.calls.value_or(0));
  threads_.measure(kernel, stat_, {time, ran_nanoseconds_, viewed}, process);

  if (process.state == 'Z' && process.thread_count > 1) process.state = process.threads.empty() ? 'S' : 'R';
  if (process.state == 'D' || (process.still_for > 0 && wchan_.empty()) || viewed) {
    wchan_ = read_wchan(kernel, process_path(id_.pid, "wchan"));
  } else if (process.still_for <= 0) {
    wchan_.clear();
  }
  process.wchan = wchan_;
  return process;
}

}  // namespace jobtop
