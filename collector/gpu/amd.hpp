// AMD's GPUs, through sysfs and the fdinfo of processes.
#pragma once

#include "collector/gpu/nvidia.hpp"
#include "collector/kernel/kernel.hpp"

namespace jobtop {

// The sysfs folder of each, in the order of their bus ids.
std::vector<std::string> find_amd_gpus(Kernel& kernel);

// `pids` are asked which GPUs they use. Reading a sleeping or hung GPU can block, so `kernel` must be the caller's own.
GpuReading read_amd_gpus(Kernel& kernel, const std::vector<std::string>& folders, const std::vector<Pid>& pids);

}  // namespace jobtop
