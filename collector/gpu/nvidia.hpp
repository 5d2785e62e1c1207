// NVIDIA's GPUs, through NVML. The library is loaded at run time, because most nodes lack it.
#pragma once

#include "common/model/node.hpp"

#include <array>
#include <map>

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
  GpuState read_identity(void* device) const;
  void read_load(void* device, GpuState& gpu);
  void read_unit_activity(void* device, GpuState& gpu);
  void read_health(void* device, GpuState& gpu);
  void read_device(void* device, std::vector<GpuState>& gpus);
  void read_events();
  std::optional<std::vector<GpuUser>> read_users(void* device, const std::string& kind) const;

  // What a device's next reading goes on from.
  struct Followed {
    // Of the driver's last samples, in microseconds.
    std::array<unsigned long long, 2> load_stamps{};
    unsigned long long process_stamp = 0;
    // The older first; null where the card has no such counters.
    std::array<void*, 2> unit_samples{};
    bool has_unit_sample = false;
    bool is_set_up = false;
    std::optional<std::uint64_t> first_memory_errors;
    std::string fault;
  };

  void* library_ = nullptr;
  bool started_ = false;
  void* events_ = nullptr;
  std::map<void*, Followed> followed_;
  // By index, for a card that stops answering.
  std::map<unsigned, GpuState> identities_;
};

}  // namespace jobtop
