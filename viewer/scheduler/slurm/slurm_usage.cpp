#include "viewer/scheduler/slurm/slurm_usage.hpp"

#include <algorithm>

namespace jobtop {
namespace {

// Slurm does not say which node had which task, so this is the most that one can have held.
Bytes node_peak_of(const AccountedStep& step) {
  const auto nodes = std::max<Bytes>(1, step.nodes.size());
  const auto if_all_were_largest = step.task_peak_bytes * ((std::max(1U, step.tasks) + nodes - 1) / nodes);
  return step.summed_peak_bytes < step.task_peak_bytes ? if_all_were_largest
                                                       : std::min(if_all_were_largest, step.summed_peak_bytes);
}

// What a step leaves in /dev/shm stays charged to the job, so even steps that ran one after the other are added up.
std::optional<Bytes> bound_of(const std::vector<AccountedStep>& steps) {
  std::map<std::string_view, Bytes> by_node;
  Bytes most = 0;
  for (const auto& step : steps) {
    if (step.task_peak_bytes == 0 && step.name != "extern") return std::nullopt;
    for (const auto& node : step.nodes) most = std::max(most, by_node[node] += node_peak_of(step));
  }
  return most > 0 ? std::optional(most) : std::nullopt;
}

}  // namespace

AccountedUsage usage_of(const std::vector<AccountedStep>& steps) {
  // Within one second: a step ends, the next starts, and one that took no time ends too.
  enum Edge : std::uint8_t { kEnd, kStart, kInstantEnd };
  AccountedUsage usage;
  std::vector<std::tuple<std::string_view, Edge, const AccountedStep*>> edges;
  for (const auto& step : steps) {
    if (step.is_launch) usage.most_tasks = std::max(usage.most_tasks, step.tasks);
    usage.has_failed_step = usage.has_failed_step || step.state == "FAILED";
    if (step.state == "OUT_OF_MEMORY" && step.is_launch && step.limit_bytes > usage.killed_step_bytes) {
      std::tie(usage.killed_step, usage.killed_step_bytes) = std::tie(step.name, step.limit_bytes);
    }
    if (step.task_peak_bytes == 0) continue;
    usage.task_peak_bytes = std::max(usage.task_peak_bytes, step.task_peak_bytes);
    edges.emplace_back(step.start, kStart, &step);
    edges.emplace_back(std::max<std::string_view>(step.start, step.end), step.end > step.start ? kEnd : kInstantEnd,
                       &step);
  }
  if (edges.empty()) return usage;
  for (const auto& step : steps) {
    if (step.cpu_time) usage.cpu_time = usage.cpu_time.value_or(0) + *step.cpu_time;
  }
  usage.bound_bytes = bound_of(steps);
  std::sort(edges.begin(), edges.end());
  std::map<std::string_view, Bytes> held;
  for (const auto& [time, edge, step] : edges) {
    const auto bytes = node_peak_of(*step);
    usage.peak_bytes = std::max(usage.peak_bytes.value_or(0), bytes);
    for (const auto& node : step->nodes) {
      held[node] = edge == kStart ? held[node] + bytes : held[node] - bytes;
      usage.peak_bytes = std::max(usage.peak_bytes.value_or(0), held[node]);
    }
  }
  return usage;
}

}  // namespace jobtop
