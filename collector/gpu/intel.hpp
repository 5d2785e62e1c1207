// Intel's GPUs, under the drivers i915 and xe. These tell only of each client, so the figures are the job's own.
#pragma once

#include "collector/gpu/drm.hpp"
#include "collector/gpu/nvidia.hpp"

namespace jobtop {

// The sysfs folder of each, in the order of their bus ids. A processor's own graphics is no job's GPU.
std::vector<std::string> find_intel_gpus(Kernel& kernel);

class IntelGpus {
 public:
  explicit IntelGpus(std::vector<std::string> folders) : folders_(std::move(folders)) {}
  // Can block, so `kernel` must be the caller's own. The first reading has no load.
  GpuReading read(Kernel& kernel, const std::vector<Pid>& pids);

 private:
  std::vector<std::string> folders_;
  DrmClients last_clients_;
  std::optional<Seconds> read_at_;
};

}  // namespace jobtop
