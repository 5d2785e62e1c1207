#include "collector/stacks/stack_source.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <list>

#include "collector/kernel/proc_files.hpp"
#include "collector/kernel/tracing.hpp"
#include "collector/stacks/perf_event.hpp"
#include "collector/stacks/script_stack.hpp"
#include "collector/stacks/unwinder.hpp"
#include "common/model/place.hpp"
#include "common/programs/catalogue.hpp"

namespace jobtop {
namespace {

constexpr std::size_t kMostThreads = 256;
// Each takes 68 KiB of the job's memory.
constexpr std::size_t kMostOpenEvents = 32;
constexpr std::size_t kMostProcessesAtOnce = 32;
// How long a running thread may take to be seen outside the kernel.
constexpr Seconds kSampleTimeout = 2;

// The same, before a script's frames are given without the compiled code that they have called.
constexpr Seconds kScriptTimeout = 0.1;

std::vector<Frame> name_script(AddressSpace& space, const ScriptStack& script, std::vector<Site> top) {
  return name_sites(space, join_sites(script, script.is_exact ? std::move(top) : std::vector<Site>(1)));
}

std::vector<Frame> unwind_blocked(Kernel& kernel, AddressSpace& space, Pid pid, Pid tid, const BlockedCall& call) {
  const auto script = ScriptReader(pid, tid, false).read(kernel, space.interpreter.get());
  const auto snapshot = snapshot_blocked(kernel, space, pid, tid, call);
  if (!snapshot) return {};
  if (!script.empty()) return name_script(space, script, unwind_to_evaluator(space, *snapshot, false).sites);
  auto frames = unwind(space, *snapshot, false);
  return read_thread_activity(kernel, pid, tid).blocked == call ? frames : unwind(space, *snapshot, true);
}

}  // namespace

Pid main_thread_of(Kernel& kernel, Pid pid, std::string_view name) {
  if (!has_role(name, ProgramRole::kJvm)) return pid;
  // Java's launcher only starts a second thread and waits for it. All later ones get names of their own.
  for (const auto& entry : kernel.list_numbers(process_path(pid, "task"))) {
    if (entry.number != pid && kernel.read(thread_path(pid, entry.number, "comm")) == "java\n") return entry.number;
  }
  return pid;
}

// What a thread has done so far, to tell one that only computes.
struct ThreadCounters {
  std::uint64_t sleeps = 0;
  std::uint64_t user_ticks = 0;
};

struct StackSource::Thread {
  ThreadStack stack;
  std::string problem;
  std::optional<Seconds> deadline;
  // Set once it has been seen to run a script.
  std::optional<Seconds> script_deadline;
  std::unique_ptr<PerfEvent> event;
  // Set once perf events have been refused.
  std::optional<ThreadCounters> counters;

  bool is_done() const { return !stack.frames.empty() || !problem.empty(); }
};

struct StackSource::Process {
  ProcessStacks stacks;
  std::optional<AddressSpace> space;
  std::vector<Thread> threads;
};

StackSource::Process StackSource::start(const ProcessStacks& target, StackOptions options) {
  const Pid pid = target.process.pid;
  Process process{.stacks = target};
  const auto stat = read_stat_of(kernel_, target.process);
  if (!kCanUnwind || !stat || (stat->state == 'Z' && stat->thread_count <= 1)) {
    process.stacks.problem = kCanUnwind ? "it has gone" : "jobtop takes stacks only on x86-64 and ARM64";
    return process;
  }
  const bool has_worker = !target.workers.empty() && kernel_.owner(thread_path(pid, target.workers.front(), ""));
  const Pid first = has_worker                                 ? target.workers.front()
                    : has_role(target.name, ProgramRole::kJvm) ? main_thread_of(kernel_, pid, target.name)
                                                               : living_thread_of(kernel_, pid, *stat);
  process.stacks.note = open_interpreter(process.space.emplace(files_, pid, first));
  process.threads.push_back({.stack = {first}});
  if (!options.all_threads) return process;
  for (const auto& entry : kernel_.list_numbers(process_path(pid, "task"))) {
    if (entry.number != first && process.threads.size() < kMostThreads) {
      process.threads.push_back({.stack = {entry.number}});
    }
  }
  return process;
}

// A stop would cut short the call of a thread that is about to block, so it must have computed without sleeping.
void StackSource::poll_by_stopping(Process& process, Thread& thread) {
  constexpr std::uint64_t kLeastTicks = 2;
  const Pid pid = process.stacks.process.pid;
  const auto stat = read_task_stat(kernel_, thread_path(pid, thread.stack.tid, "stat")).value_or(TaskStat());
  const auto status = kernel_.read(thread_path(pid, thread.stack.tid, "status")).value_or("");
  const ThreadCounters now{keyed_number(status, "voluntary_ctxt_switches").value_or(0),
                           stat.cpu_ticks - stat.system_ticks};
  if (!thread.counters || now.sleeps != thread.counters->sleeps) thread.counters = now;
  if (now.user_ticks < thread.counters->user_ticks + kLeastTicks) return;
  thread.counters = now;
  // This fails, and is tried again, while another jobtop does the same.
  if (const auto snapshot = snapshot_by_stopping(kernel_, *process.space, pid, thread.stack.tid)) {
    thread.stack.frames = unwind(*process.space, *snapshot, true);
    thread.stack.was_stopped = true;
  }
}

// Returns whether the thread runs a script. It then needs no stop, since the script's frames can be read as it runs.
bool StackSource::poll_script(Process& process, Thread& thread) {
  auto& space = *process.space;
  if (!space.interpreter) return false;
  const Pid pid = process.stacks.process.pid;
  if (!thread.script_deadline) {
    const auto script = ScriptReader(pid, thread.stack.tid, false).read(kernel_, space.interpreter.get());
    if (script.empty() && script.is_exact) return false;
    thread.script_deadline = steady_now() + kScriptTimeout;
  }
  std::optional<NativeTop> top;
  if (thread.event) {
    thread.event->drain([&](const Snapshot& snapshot) { top = unwind_to_evaluator(space, snapshot, true); });
  }
  if (thread.event && !top && steady_now() < *thread.script_deadline) return true;
  const auto script = ScriptReader(pid, thread.stack.tid, true).read(kernel_, space.interpreter.get());
  if (!script.empty()) {
    thread.stack.frames =
        name_script(space, script, top && is_same_moment(script, *top) ? top->sites : std::vector<Site>());
  }
  return true;
}

void StackSource::poll_running(Process& process, Thread& thread, StackOptions options) {
  if (!thread.event && !thread.counters) {
    if (open_events_ < kMostOpenEvents) thread.event = PerfEvent::open(kernel_, thread.stack.tid, kOneSnapshot);
    if (thread.event) {
      ++open_events_;
    } else if (open_events_ == kMostOpenEvents || (errno == ENOMEM && open_events_ > 0)) {
      thread.deadline.reset();
      return;
    }
  }
  if (poll_script(process, thread)) return;
  if (!thread.event && options.may_stop) {
    poll_by_stopping(process, thread);
  } else if (thread.event) {
    thread.event->drain(
        [&](const Snapshot& snapshot) { thread.stack.frames = unwind(*process.space, snapshot, true); });
  }
}

void StackSource::poll(Process& process, Thread& thread, StackOptions options) {
  const Pid pid = process.stacks.process.pid;
  const Pid tid = thread.stack.tid;
  const bool is_late = steady_now() > *(thread.deadline = thread.deadline.value_or(steady_now() + kSampleTimeout));
  const auto activity = read_thread_activity(kernel_, pid, tid);
  if (activity.blocked) {
    thread.stack.frames = unwind_blocked(kernel_, *process.space, pid, tid, *activity.blocked);
  } else if (activity.is_running) {
    poll_running(process, thread, options);
  } else {
    // Yama forbids the rest, but not perf events.
    const char state = read_task_stat(kernel_, thread_path(pid, tid, "stat")).value_or(TaskStat{.state = 'X'}).state;
    if (state == 'R' || thread.event) poll_running(process, thread, {});
    if (state == 'X' || state == 'Z') thread.problem = "it has gone";
    const bool is_hopeless = is_late || (!thread.event && thread.deadline);
    if (!thread.is_done() && is_hopeless) thread.problem = explain_trace_refusal(kernel_);
  }
  if (!thread.is_done() && is_late) {
    const auto traced = obstacle_to_tracing(kernel_, pid);
    thread.problem = thread.event      ? "it runs only inside the kernel, or gets no CPU"
                     : !traced.empty() ? traced
                                       : "perf events are forbidden here, and it could not be stopped safely; jobtop "
                                         "doctor says what to ask for";
  }
  if (thread.is_done() && std::exchange(thread.event, nullptr)) --open_events_;
}

ProcessStacks StackSource::finish(Process& process) {
  auto& stacks = process.stacks;
  if (process.threads.empty()) return std::move(stacks);
  stacks.problem = process.threads.front().problem;
  for (auto& thread : process.threads) {
    if (stacks.problem.empty() && thread.problem.empty()) stacks.threads.push_back(std::move(thread.stack));
  }
  if (auto& space = *process.space; stacks.problem.empty() && space.interpreter) {
    stacks.lock_holder = space.interpreter->lock_holder();
    const auto script = ScriptReader(stacks.process.pid, stacks.lock_holder, false)
                            .read(kernel_, stacks.lock_holder != 0 ? space.interpreter.get() : nullptr);
    if (!script.empty()) stacks.lock_place = describe(place_of(name_sites(space, join_sites(script, {}))));
  }
  if (keyed_number(kernel_.read("/proc/self/status").value_or(""), "RssAnon") > files_.most_bytes) files_.by_id.clear();
  return std::move(stacks);
}

void StackSource::take(const std::vector<ProcessStacks>& targets, StackOptions options,
                       const std::function<void(ProcessStacks&&)>& on_done) {
  std::list<const ProcessStacks*> waiting;
  std::list<const ProcessStacks*> in_kernel;
  for (const auto& target : targets) {
    (read_stat_of(kernel_, target.process).value_or(TaskStat()).state == 'D' ? in_kernel : waiting).push_back(&target);
  }
  for (std::list<Process> started; !started.empty() || !waiting.empty() || !in_kernel.empty();) {
    if (started.empty() && waiting.empty()) waiting.splice(waiting.end(), in_kernel, in_kernel.begin());
    if (!waiting.empty() && started.size() < kMostProcessesAtOnce) {
      started.push_back(start(*waiting.front(), options));
      waiting.pop_front();
    } else {
      usleep(500);
    }
    started.remove_if([&](Process& process) {
      bool is_done = true;
      for (auto& thread : process.threads) {
        if (!thread.is_done()) poll(process, thread, options);
        is_done = is_done && thread.is_done();
      }
      if (is_done) on_done(finish(process));
      return is_done;
    });
  }
}

std::vector<Frame> StackSource::take_blocked(Pid pid, Pid tid) {
  AddressSpace space(files_, pid, tid);
  for (const auto deadline = steady_now() + kSampleTimeout; kCanUnwind && steady_now() < deadline; usleep(1000)) {
    const auto activity = read_thread_activity(kernel_, pid, tid);
    if (!activity.is_running && !activity.blocked) break;
    auto frames = activity.blocked ? unwind_blocked(kernel_, space, pid, tid, *activity.blocked) : std::vector<Frame>();
    if (!frames.empty()) return frames;
  }
  return {};
}

}  // namespace jobtop
