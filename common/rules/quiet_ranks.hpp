// What a node must keep apart among its quiet ranks, so that the viewer can judge them.
#pragma once

#include <array>
#include <tuple>

#include "common/rules/rule.hpp"

namespace jobtop {

inline constexpr RuleSetting kSlowRankSeconds{"slow_rank_seconds", 1, kWeekSeconds};
// Below this a rank only polls.
inline constexpr Percent kPollingCpu = 5;

inline bool has_lasted(const QuietRank& rank, float seconds) { return rank.duration >= seconds * kDurationTolerance; }

// Equal for ranks that odd-rank judges alike.
using QuietClass = std::tuple<IdleState, std::array<bool, 6>>;
QuietClass quiet_class_of(const QuietRank& rank, const Thresholds& limits);

}  // namespace jobtop
