// Ranks that all wait for each other in gloo or NCCL, asleep or with their GPUs spinning.
#pragma once

#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {

// Without its kind. Every node must report.
std::optional<Finding> find_training_hang(const JobState& state, const Thresholds& limits);

}  // namespace jobtop
