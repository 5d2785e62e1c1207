#include "collector/kernel/topology.hpp"

#include <fmt/format.h>

#include <map>

#include "common/base/strings.hpp"

namespace jobtop {

std::optional<CpuSet> read_cpu_list(Kernel& kernel, const std::string& path) {
  const auto text = kernel.read(path);
  return text ? CpuSet::parse(trim(*text)) : std::nullopt;
}

std::vector<CpuState> read_topology(Kernel& kernel, const CpuSet& online) {
  std::vector<CpuState> cpus;
  // core_id repeats across sockets and dies, so a core is known by its first hyperthread.
  std::map<std::uint32_t, std::uint32_t> core_of_first_thread;
  for (const auto id : online.ids()) {
    const auto folder = fmt::format("/sys/devices/system/cpu/cpu{}/topology/", id);
    const auto siblings = read_cpu_list(kernel, folder + "thread_siblings_list");
    const auto first = siblings && !siblings->empty() ? siblings->front() : id;
    const auto next_core = static_cast<std::uint32_t>(core_of_first_thread.size());
    const auto socket = kernel.read_number(folder + "physical_package_id").value_or(0);
    cpus.push_back({.id = id,
                    .core = core_of_first_thread.try_emplace(first, next_core).first->second,
                    .socket = static_cast<std::uint32_t>(socket & IdSet::kMaxId)});
  }
  const std::string nodes = "/sys/devices/system/node/";
  for (const auto& name : kernel.list_directories(nodes)) {
    const auto numa = name.starts_with("node") ? parse_number<std::uint16_t>(name.substr(4)) : std::nullopt;
    const auto members = numa ? read_cpu_list(kernel, nodes + name + "/cpulist") : std::nullopt;
    for (auto& cpu : cpus) {
      if (members && members->contains(cpu.id)) cpu.numa = *numa;
    }
  }
  return cpus;
}

}  // namespace jobtop
