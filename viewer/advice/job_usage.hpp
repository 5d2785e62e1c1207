// What a job has used, and how far that can be trusted as its need.
#pragma once

#include "common/model/job.hpp"

namespace jobtop {

// What all nodes, the kernel and the scheduler know of a job.
struct JobUsage {
  NodeDemand demand;
  // Where demand's peak is from, if not from the nodes.
  std::string accounts_source;
  std::optional<Bytes> memory_limit;
  // The peak, had every node as many of the limit's parts as the one with most.
  Bytes even_peak_bytes = 0;
  // A larger request is refused.
  std::optional<Bytes> node_ram;
  bool is_growing = false;
  // Where the growth leads by the time limit.
  double projected_bytes = 0;
  // A JVM's heap has yet to fill, and the finding about that says what to ask for.
  bool has_unfilled_heap = false;
  bool was_watched = false;
  std::uint32_t cpus = 0;
  std::uint32_t node_gpus = 0;
  // How many of the scheduler's CPUs one busy thread needs to have a core to itself.
  float cpus_in_core = 1;
  std::optional<Seconds> cpu_time;
  // Why nothing may be cut; empty if it may.
  std::string caution;
};

JobUsage usage_of_job(const JobState& state);

// Its script may have gone on, and succeeded.
bool has_logged_error(const JobState& state);
// It runs, with a warning that it stands still.
bool is_stuck(const JobState& state);

inline std::uint32_t divided_up(std::uint32_t whole, std::uint32_t parts) { return (whole + parts - 1) / parts; }

}  // namespace jobtop
