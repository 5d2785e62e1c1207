#include "collector/activity/profiler.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <list>

#include "collector/activity/sampling_plan.hpp"
#include "collector/activity/thread_samples.hpp"
#include "collector/kernel/proc_files.hpp"
#include "collector/stacks/perf_event.hpp"
#include "collector/stacks/python_stack.hpp"
#include "collector/stacks/stack_worker.hpp"
#include "collector/stacks/unwinder.hpp"
#include "common/base/strings.hpp"
#include "common/system/child.hpp"

namespace jobtop {
namespace {

// Frames beyond the copy are read from the process afterwards, and checked.
constexpr PerfEvent::Options kProfileEvent{1 / kProfileHertz, 15 * kKiB, 128 * kKiB};
// Well within the time in which such a ring fills.
constexpr Seconds kTick = 0.04;
// More threads take turns, of at least this length.
constexpr std::size_t kLeastThreadsAtOnce = 16;
constexpr std::size_t kMostThreadsAtOnce = 64;
constexpr Seconds kTurn = 0.2;
// Their maps of memory take 100 KB each, so more processes are profiled one batch after the other.
constexpr std::size_t kMostProcessesAtOnce = 64;
// Of the job's CPUs: for opening its files, and then for each thread that is sampled at a time.
constexpr Seconds kStartingCpuTime = 0.15;
constexpr double kMostCpuShare = 0.03;
constexpr Bytes kPySpyBytes = 16 * kMiB;
constexpr std::size_t kMostPySpies = 8;

using SiteCounts = std::map<std::vector<Site>, float>;

float total_of(const SiteCounts& counts) {
  float total = 0;
  for (const auto& entry : counts) total += entry.second;
  return total;
}

// What a thread has done so far.
struct Counters {
  Seconds wall = 0;
  Seconds run = 0;
  Seconds wait = 0;
};

struct ProfiledThread {
  Pid pid = 0;
  Pid tid = 0;
  AddressSpace* space = nullptr;
  Seconds period = 0;
  std::unique_ptr<PerfEvent> event;
  std::optional<Counters> at_turn_start;
  // Summed over its turns.
  Counters observed;
  TaskStat first_stat;
  SiteCounts running;
  // Part of `running`.
  SiteCounts at_calls;
  SiteCounts blocked;
};

struct WeightedStack {
  std::vector<Frame> frames;
  float samples = 0;
};

class Profiler {
 public:
  Profiler(std::span<const ProfileTarget> targets, ProgramFiles& files, ProfileBuilder& builder);
  void run(Seconds duration);

 private:
  std::optional<Counters> counters_of(const ProfiledThread& thread);
  void begin_turn(ProfiledThread& thread);
  void sample(ProfiledThread& thread);
  void end_turn(ProfiledThread& thread);
  // Returns the share of its time in MPI, if enough of that time is known.
  std::optional<Percent> weigh(const ProfiledThread& thread, bool is_helper, std::vector<WeightedStack>& stacks);
  Seconds own_cpu_time() { return static_cast<Seconds>(kernel_.cpu_nanoseconds(getpid()).value_or(0)) / 1e9; }
  void release_pages();
  void take_turns(Seconds duration);
  void start_py_spies(Seconds duration);
  void put_python_frames(Pid pid, std::vector<WeightedStack>& stacks);

  std::span<const ProfileTarget> targets_;
  Kernel kernel_;
  ProgramFiles& files_;
  std::list<AddressSpace> spaces_;
  std::vector<ProfiledThread> threads_;
  std::map<Pid, Child> py_spies_;
  ProfileBuilder& builder_;
};

Profiler::Profiler(std::span<const ProfileTarget> targets, ProgramFiles& files, ProfileBuilder& builder)
    : targets_(targets), files_(files), builder_(builder) {
  for (const auto& target : targets) {
    const auto stat = read_stat_of(kernel_, target.id);
    if (!stat) continue;
    const Pid pid = target.id.pid;
    auto& space = spaces_.emplace_back(files_, pid, living_thread_of(kernel_, pid, *stat));
    for (const auto& thread : target.threads) {
      const Pid tid = thread.tid;
      threads_.push_back({.pid = pid,
                          .tid = tid,
                          .space = &space,
                          .period = period_for(thread, kProfileEvent.period),
                          .first_stat = read_task_stat(kernel_, thread_path(pid, tid, "stat")).value_or(TaskStat())});
    }
  }
}

std::optional<Counters> Profiler::counters_of(const ProfiledThread& thread) {
  const auto times = parse_schedstat(kernel_.read(thread_path(thread.pid, thread.tid, "schedstat")).value_or(""));
  if (!times) return std::nullopt;
  return Counters{steady_now(), static_cast<Seconds>(times->run_nanoseconds) / 1e9,
                  static_cast<Seconds>(times->wait_nanoseconds) / 1e9};
}

void Profiler::begin_turn(ProfiledThread& thread) {
  auto options = kProfileEvent;
  options.period = thread.period;
  thread.event = PerfEvent::open(kernel_, thread.tid, options);
  if (!thread.event && errno != ESRCH) {
    builder_.add_problem(
        errno == ENOMEM
            ? "the limit on locked memory (ulimit -l) left some running threads unsampled"
            : "perf events are forbidden, so running threads were not sampled; jobtop doctor says what to ask for");
  }
  thread.at_turn_start = counters_of(thread);
}

void Profiler::sample(ProfiledThread& thread) {
  auto& space = *thread.space;
  if (thread.event) {
    thread.event->drain([&](const Snapshot& snapshot) {
      const auto sites = unwind_quickly(space, snapshot, true);
      ++thread.running[sites];
      const auto* mapping = space.mapping_at(snapshot.registers.pc);
      const auto library = mapping != nullptr ? runtime_of_library(base_name(mapping->path)) : Runtime::kOwn;
      if ((library == Runtime::kSystem || library == Runtime::kOpenMp) && is_back_from_kernel(snapshot.registers)) {
        ++thread.at_calls[sites];
      }
    });
  }
  space.forget_memory();
  const auto call = read_thread_activity(kernel_, thread.pid, thread.tid).blocked;
  if (const auto snapshot =
          call ? snapshot_blocked(kernel_, space, thread.pid, thread.tid, *call, kProfileEvent.stack_bytes)
               : std::nullopt) {
    ++thread.blocked[unwind_quickly(space, *snapshot, true)];
  }
  space.forget_memory();
}

void Profiler::end_turn(ProfiledThread& thread) {
  thread.event.reset();
  const auto now = counters_of(thread);
  if (!now || !thread.at_turn_start) return;
  for (const auto member : {&Counters::wall, &Counters::run, &Counters::wait}) {
    thread.observed.*member += (*now).*member - (*thread.at_turn_start).*member;
  }
}

// The counters say how much time each kind of sample stands for.
std::optional<Percent> Profiler::weigh(const ProfiledThread& thread, bool is_helper,
                                       std::vector<WeightedStack>& stacks) {
  constexpr double kMostUnknownShare = 0.1;
  const auto& [wall, run, wait] = thread.observed;
  const auto stat = read_task_stat(kernel_, thread_path(thread.pid, thread.tid, "stat")).value_or(thread.first_stat);
  const auto kernel_share = std::min(1.0F, percent_of(saturating_sub(stat.system_ticks, thread.first_stat.system_ticks),
                                                      saturating_sub(stat.cpu_ticks, thread.first_stat.cpu_ticks)) /
                                               100);
  Seconds known = 0;
  Seconds in_mpi = 0;
  // Waiting for a CPU is no function's time, but MPI's clock counts it.
  const auto add = [&](const SiteCounts& counts, Seconds time, Seconds stretch) {
    const auto total = total_of(counts);
    for (const auto& [sites, count] : counts) {
      const auto frames = name_sites(*thread.space, sites);
      const auto share = time * count / total;
      known += share * stretch;
      in_mpi += is_in_mpi(frames) ? share * stretch : 0;
      stacks.push_back({frames, static_cast<float>(share * kProfileHertz)});
    }
  };
  const auto stretch = run > 0 ? (run + wait) / run : 0;
  add(thread.running, run * (1 - kernel_share), stretch);
  if (calls_explain_kernel_time(total_of(thread.at_calls), total_of(thread.running))) {
    add(thread.at_calls, run * kernel_share, stretch);
  } else if (!thread.running.empty()) {
    known += run * kernel_share * stretch;
    stacks.push_back({{{"[kernel]"}}, static_cast<float>(run * kernel_share * kProfileHertz)});
  }
  if (!is_helper) add(thread.blocked, std::max(0.0, wall - run - wait), 1);
  return known > wall * (1 - kMostUnknownShare) ? std::optional(percent_of(in_mpi, known)) : std::nullopt;
}

void Profiler::release_pages() {
  constexpr Bytes kMostMapped = 12 * kMiB;
  if (keyed_number(kernel_.read("/proc/self/status").value_or(""), "RssFile") <= kMostMapped) return;
  for (const auto& entry : files_.by_id) entry.second->release_pages();
}

void Profiler::start_py_spies(Seconds duration) {
  const auto most = std::min<std::size_t>(kMostPySpies, files_.most_bytes / 2 / kPySpyBytes);
  for (const auto& target : targets_) {
    const auto py_spy = target.runs_python ? find_py_spy(target.id.pid) : std::nullopt;
    if (target.runs_python && !py_spy) {
      builder_.add_problem("Python's own functions need py-spy, on your PATH or in the job's environment");
    }
    if (py_spy && py_spies_.size() >= most) {
      builder_.add_problem(fmt::format("Python's own functions are from only {} on a node", counted(most, "process")));
    }
    if (!py_spy || py_spies_.size() >= most) continue;
    // Non-blocking, it reads memory without stopping the process. It takes whole seconds.
    const Command command{*py_spy,
                          "record",
                          "--nonblocking",
                          "--format=raw",
                          "--output=/dev/stdout",
                          "--rate=49",
                          fmt::format("--duration={:.0f}", std::max(1.0, std::floor(duration))),
                          fmt::format("--pid={}", target.id.pid)};
    py_spies_[target.id.pid] = fork_child([&] {
      die_with_parent();
      dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
      return exec_command(command);
    });
  }
}

// py-spy's stacks take the place, and the weight, of those that run through the interpreter.
void Profiler::put_python_frames(Pid pid, std::vector<WeightedStack>& stacks) {
  const auto spy = py_spies_.find(pid);
  if (spy == py_spies_.end()) return;
  std::string folded;
  while (const auto bytes = read_some(spy->second.output.get())) folded += *bytes;
  kill_and_reap(spy->second.pid);
  const auto python = parse_python_samples(folded);
  float count = 0;
  for (const auto& samples : python) count += static_cast<float>(samples.count);
  if (count == 0) return;
  float replaced = 0;
  std::erase_if(stacks, [&](const WeightedStack& stack) {
    const bool is_python = std::any_of(stack.frames.begin(), stack.frames.end(), is_interpreter_frame);
    replaced += is_python ? stack.samples : 0;
    if (is_python && is_in_mpi(stack.frames)) {
      builder_.add_problem("time in MPI counts for the line of Python that calls it");
    }
    return is_python;
  });
  for (const auto& samples : python) {
    stacks.push_back({samples.frames, replaced * static_cast<float>(samples.count) / count});
  }
}

void Profiler::take_turns(Seconds duration) {
  const auto start = steady_now();
  const auto cpu_before = own_cpu_time();
  const auto affordable = std::clamp<std::size_t>(files_.most_bytes / 8 / kProfileEvent.ring_bytes, kLeastThreadsAtOnce,
                                                  kMostThreadsAtOnce);
  // Every thread gets the same number of turns, and at least one.
  const auto groups = (threads_.size() + affordable - 1) / affordable;
  const auto rounds =
      groups <= 1 ? 1 : static_cast<std::size_t>(std::max(1.0, duration / kTurn / static_cast<double>(groups)));
  const auto turn = duration / static_cast<double>(rounds * groups);
  for (std::size_t number = 0; number < rounds * groups; ++number) {
    const auto first = number % groups * threads_.size() / groups;
    const auto group = std::span(threads_).subspan(first, (number % groups + 1) * threads_.size() / groups - first);
    for (auto& thread : group) begin_turn(thread);
    const auto end = steady_now() + turn;
    // On a crowded node a thread may wait long for a CPU, and none is to go unseen.
    const auto awaits_first_sample = [&] {
      return steady_now() < end + kTurn && std::any_of(group.begin(), group.end(), [](auto& thread) {
               return thread.event && thread.running.empty() && thread.blocked.empty();
             });
    };
    for (bool is_over = false; !is_over;) {
      usleep(static_cast<useconds_t>(1e6 * (steady_now() < end ? std::clamp(end - steady_now(), 0.0, kTick) : kTick)));
      is_over = steady_now() >= end;
      // What is not drained is lost, whichever function it was in.
      const auto allowed =
          kStartingCpuTime + kMostCpuShare * (steady_now() - start) * static_cast<double>(group.size());
      if (is_over || own_cpu_time() - cpu_before < allowed) {
        for (auto& thread : group) sample(thread);
      }
      release_pages();
      is_over = is_over && !awaits_first_sample();
    }
    for (auto& thread : group) end_turn(thread);
  }
}

void Profiler::run(Seconds duration) {
  start_py_spies(duration);
  take_turns(duration);
  for (const auto& thread : threads_) {
    for (const auto* counts : {&thread.running, &thread.blocked}) {
      for (const auto& entry : *counts) {
        for (const auto& site : entry.first) thread.space->announce(site.address);
      }
    }
  }
  Seconds most_run = 0;
  for (const auto& thread : threads_) most_run = std::max(most_run, thread.observed.run);
  auto thread = threads_.begin();
  for (const auto& target : targets_) {
    ProfiledProcess process{.pid = target.id.pid, .name = target.name, .rank = target.rank};
    std::vector<WeightedStack> stacks;
    for (; thread != threads_.end() && thread->pid == target.id.pid; ++thread) {
      // That it waits for work costs the job nothing.
      const bool is_helper = !target.rank && thread->observed.run < most_run / 2;
      const auto mpi_percent = weigh(*thread, is_helper, stacks);
      if (thread->tid == thread->pid) process.mpi_percent = mpi_percent;
    }
    put_python_frames(target.id.pid, stacks);
    const auto number = builder_.add_process(std::move(process));
    for (auto& stack : stacks) builder_.add_samples(number, simplify_stack(std::move(stack.frames)), stack.samples);
  }
}

}  // namespace

ProfileTarget profile_target(const ProcessState& process, const std::vector<Pid>& threads) {
  ProfileTarget target{process.id, process.name, process.rank, process.runs_python};
  for (const Pid tid : threads) {
    const auto listed =
        std::find_if(process.threads.begin(), process.threads.end(), [&](auto& thread) { return thread.tid == tid; });
    target.threads.push_back(listed != process.threads.end() ? *listed : ThreadState{tid});
  }
  return target;
}

std::vector<ProfileTarget> choose_profile_targets(const NodeState& node, const RankSet& ranks) {
  std::vector<ProfileTarget> targets;
  for (const auto& process : node.processes) {
    auto threads = workers_of(process);
    if ((threads.empty() && !process.leads_rank) ||
        (!ranks.empty() && !(process.rank && ranks.contains(*process.rank)))) {
      continue;
    }
    if (threads.empty()) threads.push_back(process.id.pid);
    targets.push_back(profile_target(process, threads));
  }
  return targets;
}

Profile take_profile(const std::vector<ProfileTarget>& targets, Seconds duration, Bytes budget) {
  ProgramFiles files{.most_bytes = budget};
  ProfileBuilder builder;
  const auto batches = (targets.size() + kMostProcessesAtOnce - 1) / kMostProcessesAtOnce;
  for (std::size_t batch = 0; batch < batches; ++batch) {
    const auto first = batch * targets.size() / batches;
    Profiler(std::span(targets).subspan(first, (batch + 1) * targets.size() / batches - first), files, builder)
        .run(duration / static_cast<double>(batches));
  }
  return builder.profile();
}

}  // namespace jobtop
