// Ranks among their peers, which are the ranks of the same launch on any node.
#pragma once

#include <array>
#include <map>
#include <tuple>

#include "common/rules/rule.hpp"

namespace jobtop {

inline constexpr RuleSetting kSlowRankSeconds{"slow_rank_seconds", 1, kWeekSeconds};
// Below this a rank only polls.
inline constexpr Percent kPollingCpu = 5;

struct LaunchRanks {
  RankSet ranks;
  RankSet busy;
  // How many are measured to work most of the time, rather than to wait in MPI.
  std::size_t computing_count = 0;
  std::vector<std::pair<const Node*, const QuietRank*>> quiet;
  std::map<IdleState, std::size_t> quiet_counts;
  std::size_t quiet_count = 0;
  // Those whose GPU is fully busy at little power, as while it waits for another.
  RankSet with_waiting_gpu;
  MpiLibrary library = MpiLibrary::kNone;
};

// By launch id, over the nodes that report.
std::map<std::uint32_t, LaunchRanks> launches_of(const JobState& state);

inline bool has_lasted(const QuietRank& rank, float seconds) { return rank.duration >= seconds * kDurationTolerance; }

// Equal for ranks that odd-rank judges alike.
using QuietClass = std::tuple<IdleState, std::array<bool, 6>>;
QuietClass quiet_class_of(const QuietRank& rank, const Thresholds& limits);

// "was killed by SIGSEGV", "exited with status 2", "has gone".
std::string describe_fate(const RankExit& exit);

// By the last readings of the job there.
bool was_short_of_memory(const Node& node);

}  // namespace jobtop
