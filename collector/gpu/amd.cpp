#include "collector/gpu/amd.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "collector/kernel/proc_files.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// What follows `key` on its line.
std::string keyed_text(std::string_view text, std::string_view key) {
  for (const auto line : words(text, "\n")) {
    if (line.starts_with(key)) return std::string(trim(line.substr(key.size())));
  }
  return "";
}

std::string bus_id_of(Kernel& kernel, const std::string& folder) {
  return keyed_text(kernel.read(folder + "uevent").value_or(""), "PCI_SLOT_NAME=");
}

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
  gpu.memory_used_bytes = kernel.read_number(folder + "mem_info_vram_used");
  gpu.memory_total_bytes = kernel.read_number(folder + "mem_info_vram_total");
  for (const auto& name : kernel.list_directories(folder + "hwmon")) {
    const auto sensors = fmt::format("{}hwmon/{}/", folder, name);
    gpu.power_watts = scaled(sensors + "power1_average", 1e6);
    if (!gpu.power_watts) gpu.power_watts = scaled(sensors + "power1_input", 1e6);
    gpu.temperature_celsius = scaled(sensors + "temp1_input", 1e3);
  }
  gpu.users.emplace();
  return gpu;
}

// By bus id. A client can be open under several descriptors.
std::map<std::string, Bytes> video_memory_of(Kernel& kernel, Pid pid) {
  std::map<std::string, Bytes> memory;
  std::set<std::string> clients;
  for (const auto& entry : kernel.list_numbers(process_path(pid, "fd"))) {
    if (!kernel.link_target(process_path(pid, fmt::format("fd/{}", entry.number))).starts_with("/dev/dri/")) continue;
    const auto info = kernel.read(process_path(pid, fmt::format("fdinfo/{}", entry.number))).value_or("");
    const auto device = keyed_text(info, "drm-pdev:") + keyed_text(info, "pdev:");
    if (!clients.insert(device + keyed_text(info, "drm-client-id:")).second) continue;
    memory[device] += keyed_number(info, "drm-memory-vram").value_or(keyed_number(info, "vram mem").value_or(0));
  }
  return memory;
}

}  // namespace

std::vector<std::string> find_amd_gpus(Kernel& kernel) {
  std::map<std::string, std::string> by_bus_id;
  for (const auto& name : kernel.list_directories("/sys/class/drm")) {
    if (!name.starts_with("card") || !parse_number<unsigned>(name.substr(4))) continue;
    const auto folder = fmt::format("/sys/class/drm/{}/device/", name);
    if (keyed_text(kernel.read(folder + "uevent").value_or(""), "DRIVER=") == "amdgpu") {
      by_bus_id[bus_id_of(kernel, folder)] = folder;
    }
  }
  std::vector<std::string> folders;
  folders.reserve(by_bus_id.size());
  for (const auto& entry : by_bus_id) folders.push_back(entry.second);
  return folders;
}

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
