#include "viewer/model/rank_work.hpp"

namespace jobtop {

WorkTotals LaunchWork::totals() const {
  WorkTotals totals;
  for (const auto& part : parts) {
    // This runs over a million ranks at every sample, so their numbers are looked at only where they matter.
    auto awake = part.group->work;
    if (!part.group->sleepers.empty()) {
      awake.clear();
      LaunchWork{{part}}.for_each_rank([&](const Part& /*part*/, Rank rank, std::uint8_t work) {
        if (!part.group->sleepers.contains(rank)) awake.push_back(work);
      });
    }
    for (const auto work : awake) {
      if (work == kUnknownWork) continue;
      ++totals.count;
      totals.sum += work;
      if (work > totals.most) totals.most = work;
    }
  }
  return totals;
}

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
