// A node's log and progress. They are read on the node that writes them, which takes no lock from the writer on a
// parallel file system, and on a thread that a dead server may keep.
#pragma once

#include "collector/kernel/blocking_calls.hpp"
#include "collector/logs/log_follower.hpp"

namespace jobtop {

class LogMeter {
 public:
  LogMeter(Kernel& kernel, ProgressPattern pattern)
      : follower_(std::make_shared<LogFollower>(kernel.for_another_thread(), std::move(pattern))) {}

  // Sets the node's `log` and `progress`.
  void measure(BlockingCalls& blocking_calls, NodeState& node);

 private:
  std::shared_ptr<LogFollower> follower_;
  std::future<LogReading> pending_;
  LogReading reading_;
  LogSources sources_;
  Seconds next_choice_at_ = 0;
  Seconds choice_pause_ = 0.2;
};

}  // namespace jobtop
