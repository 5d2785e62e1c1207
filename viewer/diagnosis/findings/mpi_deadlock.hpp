// Every rank of a launch stays inside one call of MPI.
#pragma once

#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {

// A finding without its kind. Nothing while any rank moves, or for a short while in calls that may well complete.
std::optional<Finding> find_mpi_deadlock(const JobState& state, const Thresholds& limits);

}  // namespace jobtop
