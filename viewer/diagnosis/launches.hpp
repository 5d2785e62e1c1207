// Ranks among their peers, which are the ranks of the same launch on any node.
#pragma once

#include <map>

#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {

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

// "was killed by SIGSEGV", "exited with status 2", "has gone".
std::string describe_fate(const RankExit& exit);

// By the last readings of the job there.
bool was_short_of_memory(const Node& node);

}  // namespace jobtop
