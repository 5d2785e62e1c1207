// NVIDIA's GPUs, through NVML. The library is loaded at run time, because most nodes lack it.
#pragma once

#include "common/model/node.hpp"

namespace jobtop {

struct GpuReading {
  // Each with all of its users, the job's or not.
  std::vector<GpuState> gpus;
  std::string problem;
};

class NvidiaDriver {
 public:
  // Can block for as long as the driver likes. Devices that a cgroup hides from this process are left out.
  GpuReading read();

 private:
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const;
  std::string start();
  void read_memory(void* device, GpuState& gpu) const;
  GpuState read_device(void* device) const;
  std::optional<std::vector<GpuUser>> read_users(void* device) const;

  void* library_ = nullptr;
  bool started_ = false;
};

}  // namespace jobtop
