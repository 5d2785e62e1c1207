#include "collector/gpu/amd.hpp"

#include <fmt/format.h>

#include "collector/gpu/drm.hpp"
#include "collector/kernel/proc_files.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

GpuState read_amd_device(Kernel& kernel, const std::string& folder) {
  const auto scaled = [&](const std::string& path, float unit) -> std::optional<float> {
    const auto number = kernel.read_number(path);
    return number ? std::optional(static_cast<float>(*number) / unit) : std::nullopt;
  };
  GpuState gpu;
  gpu.id = bus_id_of(kernel, folder);
  gpu.name = trim(kernel.read(folder + "product_name").value_or(""));
  if (gpu.name.empty()) gpu.name = "AMD GPU";
  gpu.busy_percent = scaled(folder + "gpu_busy_percent", 1);
  gpu.memory_busy_percent = scaled(folder + "mem_busy_percent", 1);
  gpu.memory_used_bytes = kernel.read_number(folder + "mem_info_vram_used");
  gpu.memory_total_bytes = kernel.read_number(folder + "mem_info_vram_total");
  // An APU such as the MI300A shares the node's memory, and holds it as GTT.
  if (const auto shared = kernel.read_number(folder + "mem_info_gtt_used");
      shared > gpu.memory_used_bytes && shared > kGiB) {
    gpu.memory_used_bytes = shared;
    gpu.memory_total_bytes = kernel.read_number(folder + "mem_info_gtt_total");
  }
  for (const auto& name : kernel.list_directories(folder + "hwmon")) {
    const auto sensors = fmt::format("{}hwmon/{}/", folder, name);
    gpu.power_watts = scaled(sensors + "power1_average", 1e6);
    if (!gpu.power_watts) gpu.power_watts = scaled(sensors + "power1_input", 1e6);
    gpu.temperature_celsius = scaled(sensors + "temp1_input", 1e3);
    // The MI300 has only the sensor of its hottest spot.
    if (!gpu.temperature_celsius) gpu.temperature_celsius = scaled(sensors + "temp2_input", 1e3);
    gpu.power_limit_watts = scaled(sensors + "power1_cap", 1e6);
    if (const auto hertz = kernel.read_number(sensors + "freq1_input")) {
      gpu.clock_mhz = static_cast<std::uint32_t>(*hertz / 1'000'000);
    }
  }
  gpu.users.emplace();
  return gpu;
}

// By bus id.
std::map<std::string, Bytes> video_memory_of(Kernel& kernel, Pid pid) {
  std::map<std::string, Bytes> memory;
  for (const auto& [client, info] : drm_clients_of(kernel, pid)) {
    memory[client.first] += keyed_number(info, "drm-memory-vram").value_or(keyed_number(info, "vram mem").value_or(0));
    // Merely opening a GPU takes a few MB of GTT.
    if (const auto shared = keyed_number(info, "drm-memory-gtt"); shared > 64 * kMiB) {
      memory[client.first] += shared.value_or(0);
    }
  }
  return memory;
}

}  // namespace

std::vector<std::string> find_amd_gpus(Kernel& kernel) { return find_drm_gpus(kernel, {"amdgpu"}); }

GpuReading read_amd_gpus(Kernel& kernel, const std::vector<std::string>& folders, const std::vector<Pid>& pids) {
  GpuReading reading;
  for (const auto& folder : folders) reading.gpus.push_back(read_amd_device(kernel, folder));
  for (const Pid pid : pids) {
    const auto memory = video_memory_of(kernel, pid);
    for (auto& gpu : reading.gpus) {
      // ROCm opens every GPU, whichever it uses.
      const auto held = memory.find(gpu.id);
      if (held != memory.end() && held->second > 0) gpu.users->push_back({pid, held->second});
    }
  }
  return reading;
}

}  // namespace jobtop
