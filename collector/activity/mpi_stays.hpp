// Ranks that stay in one call of MPI. While all of a node's ranks are in MPI, brief profiles show whether they move.
#pragma once

#include <map>

#include "collector/activity/profile_worker.hpp"

namespace jobtop {

// By PID: "MPI_Recv at halo.c:41", for each process whose every sample is in that one call.
std::map<Pid, std::string> sole_mpi_calls(const Profile& profile);

class MpiStays {
 public:
  // Sets each rank's mpi_call, and may start a profile.
  void measure(NodeState& node, std::optional<Bytes> room);
  ProfileWorker& worker() { return worker_; }

 private:
  void take(const Profile& profile);

  ProfileWorker worker_{[this](ProfileReply&& reply) { take(reply.profile); }};
  // While all ranks are in MPI: since when, and since when none has been seen to move.
  std::optional<Seconds> in_mpi_since_;
  Seconds unmoved_since_ = 0;
  std::map<Pid, std::string> calls_;
  Seconds now_ = 0;
  Seconds next_profile_at_ = 0;
  Seconds pause_ = 0;
};

}  // namespace jobtop
