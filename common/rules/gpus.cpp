#include "common/rules/gpus.hpp"

#include <fmt/format.h>
#include <algorithm>

namespace jobtop {

Processes main_users(const NodeState& node, const GpuState& gpu) {
  Processes users;
  for (const auto& user : gpu.users.value_or(std::vector<GpuUser>())) {
    const auto holds_more = [&](const GpuState& other) {
      return &other != &gpu && other.users &&
             std::any_of(other.users->begin(), other.users->end(), [&](const GpuUser& there) {
               return there.pid == user.pid && there.memory_bytes >= user.memory_bytes;
             });
    };
    const auto* process = node.find(user.pid);
    if (process != nullptr && std::none_of(node.gpus.begin(), node.gpus.end(), holds_more)) users.push_back(process);
  }
  return users;
}

std::string gpu_label(const GpuState& gpu) { return fmt::format("{} {}", gpu.name, gpu.id.substr(0, kShortGpuId)); }

bool are_gpus_saturated(const NodeState& node) {
  const auto& gpus = node.gpus;
  return std::any_of(gpus.begin(), gpus.end(), [](auto& gpu) { return gpu.is_saturated(); }) &&
         std::all_of(gpus.begin(), gpus.end(),
                     [](auto& gpu) { return gpu.is_saturated() || (gpu.users && gpu.users->empty()); });
}

IdleGpus::Now IdleGpus::note(const RuleInput& input) {
  constexpr Percent kIdleGpu = 1;
  constexpr Seconds kLeastIdleTime = 2;
  Now idle;
  // A GPU's own figure covers only the last instant, so bursts show in the average alone.
  for (const auto& gpu : input.node.gpus) {
    auto& streak = streaks_[gpu.id];
    streak.note(gpu.busy_percent && *gpu.busy_percent < kIdleGpu, input.sample.interval);
    if (streak.duration() < kLeastIdleTime || input.node.processes.empty()) continue;
    idle.duration = idle.gpus.empty() ? streak.duration() : std::min(idle.duration, streak.duration());
    idle.gpus.push_back(&gpu);
  }
  return idle;
}

}  // namespace jobtop
