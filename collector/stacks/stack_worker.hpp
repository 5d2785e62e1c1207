// The collector's child that holds the StackSource. It stays a few seconds after a request, in case another follows.
#pragma once

#include "collector/kernel/kernel.hpp"
#include "common/model/node.hpp"
#include "common/model/stack_merger.hpp"
#include "common/system/child.hpp"
#include "common/wire/frames.hpp"

namespace jobtop {

// For ProcessStacks::workers.
std::vector<Pid> workers_of(const ProcessState& process);
// The leader of each rank, its workers, and whatever else is busy; where there are no ranks, every process that is no
// shell or launcher.
std::vector<ProcessStacks> choose_stack_targets(const NodeState& node);

class StackWorker {
 public:
  explicit StackWorker(std::function<void(StacksReply&&)> on_reply) : on_reply_(std::move(on_reply)) {}

  // Every request gets one reply. `room` is the memory that the job has to spare.
  void request(StacksRequest request, std::optional<Bytes> room);
  pollfd event() const { return {child_.output.get(), POLLIN, 0}; }
  // To be called when the event has fired, and every few seconds.
  void poll();

 private:
  void start_child(Bytes budget);
  void take(Message&& message);
  void send_reply();
  // Gives `problem` to the processes that are not done.
  void give_up(const std::string& problem);

  std::function<void(StacksReply&&)> on_reply_;
  Child child_;
  std::optional<FrameReader> output_;
  std::optional<StacksReply> reply_;
  std::optional<StackMerger> merger_;
  Seconds heard_at_ = 0;
};

}  // namespace jobtop
