// The stacks of threads, without disturbing them: a blocked one from /proc, a running one from a perf event.
//
// Reading another process's memory or files can block for ever, and symbols take memory, so this belongs in a process
// of its own.
#pragma once

#include <functional>

#include "collector/kernel/kernel.hpp"
#include "collector/stacks/address_space.hpp"

namespace jobtop {

// The thread that runs the main function of the process with that name.
Pid main_thread_of(Kernel& kernel, Pid pid, std::string_view name);

struct StackOptions {
  bool all_threads = false;
  // Where perf events are forbidden, a thread that only computes may be stopped for a moment.
  bool may_stop = false;
};

class StackSource {
 public:
  // Symbols and unwind tables are kept from one call to the next, and dropped when they pass `budget`.
  explicit StackSource(Bytes budget) : files_{.most_bytes = budget} {}

  // Hands over each of `targets` as it is done, with `threads` or `problem` set. Those in state D come last, since
  // their memory may be locked.
  void take(const std::vector<ProcessStacks>& targets, StackOptions options,
            const std::function<void(ProcessStacks&&)>& on_done);
  // Empty unless that thread is blocked.
  std::vector<Frame> take_blocked(Pid pid, Pid tid);

 private:
  struct Thread;
  struct Process;
  Process start(const ProcessStacks& target, StackOptions options);
  void poll(Process& process, Thread& thread, StackOptions options);
  bool poll_script(Process& process, Thread& thread);
  void poll_running(Process& process, Thread& thread, StackOptions options);
  void poll_by_stopping(Process& process, Thread& thread);
  ProcessStacks finish(Process& process);

  Kernel kernel_;
  ProgramFiles files_;
  std::size_t open_events_ = 0;
};

}  // namespace jobtop
