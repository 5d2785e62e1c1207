// A better placement for the processes that a node's findings name.
#pragma once

#include "common/model/binding.hpp"
#include "common/model/report.hpp"

namespace jobtop {

struct Move {
  ProcessId process;
  // "rank 3 (wave)".
  std::string who;
  CpuSet from;
  CpuSet to;
  std::optional<Percent> wait_percent;
};

// Whole cores of the allocation for each badly placed process, within one NUMA node where they fit, and by preference
// the one that it runs on now, where first touch will have put its memory. Others' cores are left alone. Empty if no
// placement would help.
std::vector<Move> plan_rebind(const NodeReport& report);

}  // namespace jobtop
