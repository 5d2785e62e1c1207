// Reports as JSON, each one line of ASCII. docs/reference.md is their contract.
#pragma once

#include "common/model/profile.hpp"
#include "viewer/report/stack_groups.hpp"

namespace jobtop {

std::string json_report(const JobState& state);
std::string json_profile(const Profile& profile);
std::string json_stacks(const MergedStacks& stacks);

}  // namespace jobtop
