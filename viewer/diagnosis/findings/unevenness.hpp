// Which ranks of a launch hold up the rest at one moment, and why.
#pragma once

#include "viewer/model/rank_work.hpp"

namespace jobtop {

enum class SlowReason : std::uint8_t {
  // No rank on their nodes waits, so it may be the work or the node.
  kUnknown,
  kMoreWork,
  kSharedCore,
  kSlowClock,
  kMovingData,
};

struct Unevenness {
  RankSet slow;
  std::vector<LaunchWork::Part> slow_parts;
  // Of the slow ranks, of the others, and of all.
  Percent slow_work = 0;
  Percent other_work = 0;
  Percent mean_work = 0;
  std::size_t others = 0;
  // Its ranks wait asleep or on their GPUs, and not in MPI.
  bool is_training = false;
  SlowReason reason = SlowReason::kUnknown;
  std::optional<std::uint32_t> clock_mhz;
  std::optional<std::uint32_t> other_clock_mhz;
};

// Nothing if even work would save less than `least_saving`, or than chance can feign.
std::optional<Unevenness> measure_unevenness(const LaunchWork& launch, Percent least_saving);

}  // namespace jobtop
