#include "collector/logs/log_meter.hpp"

namespace jobtop {

void LogMeter::measure(BlockingCalls& blocking_calls, NodeState& node) {
  constexpr Seconds kTimeout = 0.1;
  constexpr Seconds kLongestDelay = 5;
  if (is_ready(pending_)) reading_ = pending_.get();
  if (!pending_.valid()) {
    pending_ = blocking_calls.run(
        [follower = follower_, sources = choose_log_sources(node)] { return follower->look(sources); }, kTimeout);
  }
  if (is_ready(pending_)) reading_ = pending_.get();
  if (node.time - reading_.time > node.interval + kLongestDelay) return;
  node.log = reading_.log;
  node.progress = reading_.progress;
}

}  // namespace jobtop
