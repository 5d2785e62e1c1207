// Slurm's commands, as children of ours.
#pragma once

#include "viewer/transport/subprocess.hpp"

namespace jobtop {

inline constexpr Seconds kSlurmTimeout = 12;

// Without the variables that they would take for options. `cluster` is empty for the one that we are on.
ChildSpec slurm_command(Command command, const std::string& cluster = "");

// The same for srun, under a keeper that lets it end in the only ways that leave no mark on the job.
ChildSpec kept_srun(Command command, const std::string& cluster, std::size_t node_count);

}  // namespace jobtop
