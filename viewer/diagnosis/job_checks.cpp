#include "viewer/diagnosis/job_checks.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {

std::vector<std::string> all_node_names(const JobState& state) {
  std::vector<std::string> names;
  names.reserve(state.nodes.size());
  for (const auto& node : state.nodes) names.push_back(node.name);
  return names;
}

bool all_nodes_report(const JobState& state) {
  return std::all_of(state.nodes.begin(), state.nodes.end(), [](const Node& node) { return node.is_live(); });
}

std::string command_for(const JobState& state, std::string_view command) {
  return std::string(trim(fmt::format("jobtop {} {}", command, state.job.arguments())));
}

std::string log_of(const JobState& state) {
  const auto paths = state.log_paths();
  return paths.empty() ? "the job's output" : shell_quote(paths.back());
}

std::optional<MemoryLimit> limit_that_killed(const JobInfo& job) {
  const auto& usage = job.usage;
  if (!job.held.memory_bytes) return std::nullopt;
  if (!usage.killed_step.empty() && usage.killed_step_bytes < *job.held.memory_bytes) {
    return MemoryLimit{LimitScope::kStep, usage.killed_step, usage.killed_step_bytes};
  }
  return MemoryLimit{LimitScope::kJob, "", *job.held.memory_bytes};
}

}  // namespace jobtop
