#include "common/rules/quiet_ranks.hpp"

namespace jobtop {

QuietClass quiet_class_of(const QuietRank& rank, const Thresholds& limits) {
  return {rank.how,
          {rank.rank == 0, rank.uses_mpi, rank.cpu_percent < kPollingCpu, rank.duration >= kLeastPause,
           has_lasted(rank, limits[kOddRankSeconds]), has_lasted(rank, limits[kSlowRankSeconds])}};
}

}  // namespace jobtop
