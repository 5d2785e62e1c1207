// What the nodes say of the job's log, progress and code, merged.
#include <algorithm>
#include <map>

#include "viewer/model/job.hpp"

namespace jobtop {
namespace {

void merge_into(DoingGroup& all, const DoingGroup& more) {
  all.process_count += more.process_count;
  all.percent += (more.percent - all.percent) * static_cast<float>(more.process_count) /
                 static_cast<float>(std::max(1U, all.process_count));
  all.ranks |= more.ranks;
  all.processes.insert(all.processes.end(), more.processes.begin(), more.processes.end());
  if (all.name != more.name) all.name.clear();
  all.cpus += more.cpus;
  all.age = std::max(all.age, more.age);
}

}  // namespace

const LogState* latest_log(const JobState& state) {
  // Nodes do not sample at the same moment, so one that is only this much fresher does not take over.
  constexpr Seconds kClearlyFresher = 10;
  const LogState* latest = nullptr;
  for (const auto& node : state.nodes) {
    if (!node.is_live() || !node.report->state.log) continue;
    const auto& log = *node.report->state.log;
    if (latest == nullptr || log.idle_seconds + kClearlyFresher < latest->idle_seconds) latest = &log;
  }
  return latest;
}

const JobProgress* progress_of(const JobState& state) {
  const JobProgress* best = nullptr;
  for (const auto& node : state.nodes) {
    if (!node.is_live() || !node.report->state.progress) continue;
    const auto& progress = *node.report->state.progress;
    if (best == nullptr || progress.tells_more_than(*best)) best = &progress;
  }
  return best;
}

std::vector<DoingGroup> doing_of(const JobState& state) {
  std::map<std::pair<CodePlace, bool>, DoingGroup> by_key;
  for (const auto& node : state.nodes) {
    if (!node.is_live() || !node.report->state.doing) continue;
    const auto& figures = node.report->state;
    for (auto group : figures.doing->groups) {
      group.age = figures.time - figures.doing->time;
      for (auto& process : group.processes) process.node = node.name;
      const auto [entry, is_new] = by_key.try_emplace({key_of(group.place), group.ranks.empty()}, group);
      if (!is_new) merge_into(entry->second, group);
    }
  }
  std::vector<DoingGroup> groups;
  groups.reserve(by_key.size());
  for (auto& entry : by_key) groups.push_back(std::move(entry.second));
  const auto order = [&](const DoingGroup& group) {
    const bool is_named =
        !state.findings.empty() &&
        group.has(state.findings.front().processes.empty() ? NodePid() : state.findings.front().processes.front(),
                  state.findings.front().ranks);
    return std::tuple(is_named, group.ranks.size(), group.cpus, group.process_count);
  };
  std::stable_sort(groups.begin(), groups.end(), [&](auto& a, auto& b) { return order(a) > order(b); });
  return groups;
}

}  // namespace jobtop
