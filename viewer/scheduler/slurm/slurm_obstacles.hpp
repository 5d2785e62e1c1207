// What stands in the way of a pending job, in figures: its limit, its dependency, or the jobs that hold its nodes.
#pragma once

#include <functional>

#include "common/system/child.hpp"
#include "viewer/model/job.hpp"

namespace jobtop {

// Sets the job's obstacles, and clears can_start where they are for good. `ask` gives the output of one of Slurm's
// commands, which is empty if it fails. None of the answers holds text of another user's choosing.
void find_obstacles(JobInfo& job, const std::string& raw_id, const std::function<std::string(const Command&)>& ask);

}  // namespace jobtop
