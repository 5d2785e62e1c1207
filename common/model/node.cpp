#include "common/model/node.hpp"

#include <algorithm>

namespace jobtop {

constexpr Percent kWorkingGpu = 1;

// Processes are sorted by PID, and CPUs by id.
const ProcessState* NodeState::find(Pid pid) const {
  const auto found =
      std::partition_point(processes.begin(), processes.end(), [&](const auto& held) { return held.id.pid < pid; });
  return found != processes.end() && found->id.pid == pid ? &*found : nullptr;
}

std::vector<const ProcessState*> NodeState::ancestors_of(const ProcessState& process) const {
  // Reused PIDs can make a loop.
  constexpr std::size_t kMostAncestors = 32;
  std::vector<const ProcessState*> ancestors;
  for (const auto* link = find(process.ppid); link != nullptr && ancestors.size() < kMostAncestors;
       link = find(link->ppid)) {
    ancestors.push_back(link);
  }
  return ancestors;
}

const CpuState* NodeState::cpu(std::uint32_t id) const {
  const auto found = std::partition_point(cpus.begin(), cpus.end(), [&](const auto& held) { return held.id < id; });
  return found != cpus.end() && found->id == id ? &*found : nullptr;
}

CpuSet NodeState::allocated_cpus() const {
  CpuSet set;
  for (const auto& held : cpus) {
    if (held.allocated) set.insert(held.id);
  }
  return set;
}

IdSet NodeState::cores_of(const CpuSet& set) const {
  IdSet cores;
  for (const auto& held : cpus) {
    if (set.contains(held.id)) cores.insert(held.core);
  }
  return cores;
}

std::uint32_t NodeState::granted_cores() const {
  const auto usable = allocated_cpus();
  const auto cores = cores_of(usable).size();
  if (allocation != Allocation::kCountOnly || usable.empty()) return static_cast<std::uint32_t>(cores);
  return static_cast<std::uint32_t>(std::max<std::size_t>(1, granted_cpus * cores / usable.size()));
}

std::optional<bool> NodeState::is_shared() const {
  if (cpus.empty()) return std::nullopt;
  return allocation == Allocation::kNone || granted_cpus < cpus.size();
}

const FileSystemState* NodeState::file_system_of(std::string_view path) const {
  const FileSystemState* best = nullptr;
  for (const auto& system : file_systems) {
    if (is_under(path, system.mount_point) &&
        (best == nullptr || system.mount_point.size() > best->mount_point.size())) {
      best = &system;
    }
  }
  return is_under(path, "/dev") ? nullptr : best;
}

bool GpuState::may_be_busy() const { return busy_percent.value_or(100) >= kWorkingGpu; }

bool GpuState::spins() const {
  // Hung cards have been reported at 14% to 28% of their limit, and training ones at 70% and more.
  constexpr float kMostPowerShare = 0.35F;
  return busy_percent >= 90 && memory_busy_percent.value_or(100) <= 1.5F && power_watts &&
         power_watts < kMostPowerShare * power_limit_watts.value_or(0);
}

bool GpuState::is_saturated() const { return busy_percent >= 85 && !spins(); }

bool NodeState::gpu_may_be_busy() const {
  return !gpu_problem.empty() ||
         std::any_of(gpus.begin(), gpus.end(), [](const auto& gpu) { return gpu.may_be_busy(); });
}

const GpuState* NodeState::gpu_of(const ProcessState& process) const {
  const GpuState* best = nullptr;
  std::optional<Bytes> most;
  for (const auto& gpu : gpus) {
    for (std::size_t index = 0; gpu.users && index < gpu.users->size(); ++index) {
      const auto& user = (*gpu.users)[index];
      if (user.pid != process.id.pid ||
          (best != nullptr && std::pair(user.memory_bytes, gpu.busy_percent) <= std::pair(most, best->busy_percent))) {
        continue;
      }
      best = &gpu;
      most = user.memory_bytes;
    }
  }
  return best;
}

}  // namespace jobtop
