#include "viewer/diagnosis/launches.hpp"

#include <fmt/format.h>

namespace jobtop {

std::map<std::uint32_t, LaunchRanks> launches_of(const JobState& state) {
  std::map<std::uint32_t, LaunchRanks> launches;
  for (const auto& node : state.nodes) {
    if (!node.is_live()) continue;
    for (const auto& group : node.report->summary.groups) {
      auto& launch = launches[group.launch_id];
      launch.ranks |= group.ranks;
      launch.busy |= group.busy;
      launch.computing_count += static_cast<std::size_t>(std::count_if(
          group.work.begin(), group.work.end(), [](auto work) { return work != kUnknownWork && work > 50; }));
      launch.with_waiting_gpu |= group.with_waiting_gpu;
      launch.library = std::max(launch.library, group.library);
      for (const auto& quiet : group.quiet) {
        launch.quiet.emplace_back(&node, &quiet);
        launch.quiet_counts[quiet.how] += quiet.alike.size();
        launch.quiet_count += quiet.alike.size();
      }
    }
  }
  return launches;
}

std::string describe_fate(const RankExit& exit) {
  if (exit.with_oom_kill) return "was killed by the kernel for memory";
  if (exit.signal) return "was killed by " + signal_name(*exit.signal);
  return exit.exit_code ? fmt::format("exited with status {}", *exit.exit_code) : "has gone";
}

bool was_short_of_memory(const Node& node) {
  // It may have filled the rest between two samples.
  constexpr Percent kLeastUsed = 50;
  return node.left_at_limit || (node.peak && node.peak->limit.used_percent() >= kLeastUsed) ||
         (node.report && node.report->state.memory.oom_kills > 0U);
}

}  // namespace jobtop
