#include "collector/logs/log_meter.hpp"

namespace jobtop {

void LogMeter::measure(BlockingCalls& blocking_calls, NodeState& node) {
  constexpr Seconds kTimeout = 0.1;
  constexpr Seconds kLongestDelay = 5;
  constexpr Seconds kLongestPause = 6;
  if (is_ready(pending_)) reading_ = pending_.get();
  // The first rates tell who works. After that it seldom changes, and choosing takes time among many processes.
  const bool has_gone = sources_.workers.empty() || node.find(sources_.workers.front()) == nullptr;
  if (has_gone || node.time >= next_choice_at_) {
    sources_ = choose_log_sources(node);
    next_choice_at_ = node.time + (node.interval > 0 ? choice_pause_ = std::min(kLongestPause, 2 * choice_pause_) : 0);
  }
  if (!pending_.valid()) {
    pending_ =
        blocking_calls.run([follower = follower_, sources = sources_] { return follower->look(sources); }, kTimeout);
  }
  if (is_ready(pending_)) reading_ = pending_.get();
  if (node.time - reading_.time > node.interval + kLongestDelay) return;
  node.log = reading_.log;
  node.progress = reading_.progress;
}

}  // namespace jobtop
