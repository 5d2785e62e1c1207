#include "collector/gpu/nvidia.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// NVML's return codes.
constexpr int kSuccess = 0;
constexpr int kNoPermission = 4;
constexpr int kDriverNotLoaded = 9;
constexpr int kFunctionNotFound = 13;
constexpr int kVersionMismatch = 18;

std::string describe_throttling(unsigned long long reasons) {
  std::vector<std::string> causes;
  if ((reasons & (0x4U | 0x80U)) != 0) causes.emplace_back("power");
  if ((reasons & (0x20U | 0x40U)) != 0) causes.emplace_back("heat");
  if ((reasons & 0x8U) != 0 && causes.empty()) causes.emplace_back("hardware");
  return join(causes, ", ");
}

}  // namespace

template <class... Arguments>
int NvidiaDriver::call(const char* name, Arguments... arguments) const {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
  return function == nullptr ? kFunctionNotFound : function(arguments...);
}

std::string NvidiaDriver::start() {
  if (library_ == nullptr) library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library_ == nullptr) return "libnvidia-ml.so.1 is not installed";
  const int result = call("nvmlInit_v2");
  started_ = result == kSuccess;
  if (result == kVersionMismatch) return "NVIDIA's library and driver are of different versions";
  if (result == kDriverNotLoaded) return "NVIDIA's driver is not loaded";
  return started_ ? "" : fmt::format("NVML does not start (error {})", result);
}

std::optional<std::vector<GpuUser>> NvidiaDriver::read_users(void* device) const {
  constexpr unsigned kMostUsers = 1024;
  constexpr std::size_t kWidestEntry = 32;
  // Early R535 drivers wrote wider entries than their header says; these two symbols give them away.
  const bool early_r535 = dlsym(library_, "nvmlDeviceGetConfComputeMemSizeInfo") != nullptr &&
                          dlsym(library_, "nvmlDeviceGetRunningProcessDetailList") == nullptr;
  struct Call {
    const char* name;
    std::size_t entry_bytes;
  };
  for (const auto& version :
       {Call{"nvmlDeviceGetComputeRunningProcesses_v3", early_r535 ? kWidestEntry : 24},
        Call{"nvmlDeviceGetComputeRunningProcesses_v2", 24}, Call{"nvmlDeviceGetComputeRunningProcesses", 16}}) {
    std::vector<std::uint64_t> entries(kMostUsers * kWidestEntry / 8);
    unsigned count = kMostUsers;
    const int result = call(version.name, device, &count, entries.data());
    if (result == kFunctionNotFound) continue;
    if (result != kSuccess) break;
    std::vector<GpuUser> users(std::min(count, kMostUsers));
    for (std::size_t index = 0; index < users.size(); ++index) {
      const auto* entry = &entries[index * version.entry_bytes / 8];
      std::memcpy(&users[index].pid, entry, sizeof(Pid));
      if (entry[1] != ~std::uint64_t{0}) users[index].memory_bytes = entry[1];
    }
    return users;
  }
  return std::nullopt;
}

void NvidiaDriver::read_memory(void* device, GpuState& gpu) const {
  // As nvidia-smi does, leave out what the driver reserves. The only call before R510 counts it as used.
  struct {
    unsigned version = 0x02000028;
    Bytes total = 0, reserved = 0, free = 0, used = 0;
  } memory;
  struct {
    Bytes total = 0, free = 0, used = 0;
  } older;
  if (call("nvmlDeviceGetMemoryInfo_v2", device, &memory) == kSuccess) {
    gpu.memory_total_bytes = memory.total;
    gpu.memory_used_bytes = memory.used;
  } else if (call("nvmlDeviceGetMemoryInfo", device, &older) == kSuccess) {
    gpu.memory_total_bytes = older.total;
    gpu.memory_used_bytes = older.used;
  }
}

GpuState NvidiaDriver::read_device(void* device) const {
  const auto text = [&](const char* name) {
    std::array<char, 97> buffer{};
    call(name, device, buffer.data(), 96U);
    return std::string(buffer.data());
  };
  GpuState gpu;
  gpu.id = text("nvmlDeviceGetUUID");
  gpu.name = text("nvmlDeviceGetName");
  unsigned mig = 0;
  unsigned pending_mig = 0;
  // The parent of MIG instances mixes other jobs' figures with ours, where it answers at all.
  if (call("nvmlDeviceGetMigMode", device, &mig, &pending_mig) == kSuccess && mig != 0) {
    gpu.name += " (MIG)";
  } else {
    if (std::array<unsigned, 2> busy{}; call("nvmlDeviceGetUtilizationRates", device, busy.data()) == kSuccess) {
      gpu.busy_percent = static_cast<Percent>(busy[0]);
    }
    read_memory(device, gpu);
    gpu.users = read_users(device);
  }
  if (unsigned milliwatts = 0; call("nvmlDeviceGetPowerUsage", device, &milliwatts) == kSuccess) {
    gpu.power_watts = static_cast<float>(milliwatts) / 1000;
  }
  if (unsigned celsius = 0; call("nvmlDeviceGetTemperature", device, 0, &celsius) == kSuccess) {
    gpu.temperature_celsius = static_cast<float>(celsius);
  }
  unsigned long long reasons = 0;
  if (call("nvmlDeviceGetCurrentClocksEventReasons", device, &reasons) == kFunctionNotFound) {
    call("nvmlDeviceGetCurrentClocksThrottleReasons", device, &reasons);
  }
  gpu.throttling = describe_throttling(reasons);
  return gpu;
}

GpuReading NvidiaDriver::read() {
  GpuReading reading;
  if (!started_) reading.problem = start();
  if (!started_) return reading;
  unsigned count = 0;
  if (const int result = call("nvmlDeviceGetCount_v2", &count); result != kSuccess) {
    reading.problem = fmt::format("NVML does not list its GPUs (error {})", result);
  }
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    const int result = call("nvmlDeviceGetHandleByIndex_v2", index, &device);
    if (result == kSuccess) {
      reading.gpus.push_back(read_device(device));
    } else if (result != kNoPermission) {
      reading.problem = fmt::format("a GPU does not answer (NVML error {})", result);
    }
  }
  return reading;
}

}  // namespace jobtop
