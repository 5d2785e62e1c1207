// Workers that wait although no better placement would help.
#pragma once

#include "common/rules/rule.hpp"

namespace jobtop {

// Less CPU than this is too little to judge.
inline constexpr Percent kLeastWork = 10;

struct Crowding {
  // By the job's own threads.
  BusyThreads crowded;
  // By other programs.
  BusyThreads contended;
};
// Leaves out those that a pile-up already names.
Crowding find_crowding(const RuleInput& input);

Percent foreign_load(const NodeState& node, const CpuSet& cpus);

}  // namespace jobtop
