#pragma once

#include "collector/kernel/kernel.hpp"
#include "common/model/node.hpp"

namespace jobtop {

// The core, socket and NUMA node of each of `online`. A CPU that sysfs does not describe counts as a core of its own.
std::vector<CpuState> read_topology(Kernel& kernel, const CpuSet& online);

std::optional<CpuSet> read_cpu_list(Kernel& kernel, const std::string& path);

}  // namespace jobtop
