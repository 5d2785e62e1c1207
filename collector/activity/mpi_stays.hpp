// Ranks that stay in one call of MPI. While all of a node's ranks are in MPI, brief profiles show whether they move.
#pragma once

#include <map>

#include "collector/activity/profiler.hpp"

namespace jobtop {

// By PID: "MPI_Recv at halo.c:41", for each process whose every sample is in that one call. Empty for one that has
// been seen elsewhere too; one that has not been seen is left out.
std::map<Pid, std::string> sole_mpi_calls(const Profile& profile);

class MpiStays {
 public:
  static constexpr Seconds kProfileSeconds = 1;

  // Sets each rank's mpi_call. Returns the ranks of which a profile is due, if `may_profile`; it goes to `take`.
  std::vector<ProfileTarget> measure(NodeState& node, bool may_profile);
  void take(const Profile& profile);

 private:
  // While all ranks are in MPI: since when, and since when none has been seen to move.
  std::optional<Seconds> in_mpi_since_;
  Seconds unmoved_since_ = 0;
  std::map<Pid, std::string> calls_;
  bool has_seen_a_move_ = false;
  Seconds now_ = 0;
  Seconds next_profile_at_ = 0;
  Seconds pause_ = 0;
};

}  // namespace jobtop
