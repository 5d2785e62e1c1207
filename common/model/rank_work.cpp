#include "common/model/rank_work.hpp"

namespace jobtop {

std::map<std::uint32_t, LaunchWork> work_by_launch(const JobState& state) {
  std::map<std::uint32_t, LaunchWork> launches;
  for (const auto& node : state.nodes) {
    if (!node.is_live()) continue;
    for (const auto& group : node.report->summary.groups) {
      auto& launch = launches[group.launch_id];
      launch.parts.push_back({&node, &group});
      launch.rank_count += group.ranks.size();
    }
  }
  return launches;
}

}  // namespace jobtop
