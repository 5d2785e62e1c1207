#pragma once

#include <algorithm>

#include "common/model/node.hpp"

namespace jobtop {

enum class Departed : std::uint8_t {
  // Each process that is left, over the time in which it was seen: what a user reads.
  kDrop,
  // Every process, over the whole time, so that sums hold for work done by short-lived ones: what rules judge.
  // Those that have gone are in state kDepartedState.
  kKeep,
};
inline constexpr char kDepartedState = 'X';

// Rates as time-weighted means over consecutive states; everything else as in the last.
class Average {
 public:
  explicit Average(Departed departed) : departed_(departed) {}
  void add(const NodeState& next);
  // Lets the past weigh no more than `span`, which makes this a moving average.
  void forget_beyond(Seconds span) { mean_.interval = std::clamp(span, 0.0, mean_.interval); }
  bool empty() const { return mean_.interval <= 0; }
  const NodeState& mean() const { return mean_; }
  NodeState take() { return std::move(mean_); }

 private:
  Departed departed_;
  NodeState mean_;
};

}  // namespace jobtop
