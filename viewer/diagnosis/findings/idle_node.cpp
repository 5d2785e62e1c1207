// Some nodes do nothing while others work.

#include <fmt/format.h>
#include <algorithm>

#include "common/base/host_list.hpp"
#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {
namespace {

constexpr Seconds kLeastEmptyTime = 1;

struct IdleNodes {
  Severity severity = Severity::kInfo;
  std::vector<std::string> idle;
  std::vector<std::string> working;
  // Nothing if the job has no program there at all.
  std::optional<Seconds> asleep_for;
};

std::optional<IdleNodes> measure_idle_nodes(const JobState& state, const Thresholds& limits) {
  std::vector<std::string> working;
  std::vector<std::string> empty;
  std::vector<std::string> asleep;
  // A serial phase looks the same for a while.
  Seconds empty_for = kEndless;
  Seconds work_age = kEndless;
  Seconds watched_empty = kEndless;
  Seconds asleep_for = kEndless;
  bool staging = true;
  for (const auto& node : state.nodes) {
    if (!node.is_live()) continue;
    const auto& summary = node.report->summary;
    if (summary.working) {
      working.push_back(node.name);
      staging = staging && summary.staging;
      work_age = std::min(work_age, summary.work_age);
    } else if (summary.empty_for >= kLeastEmptyTime) {
      empty.push_back(node.name);
      // Of one that has been empty since we came, only the age of the work elsewhere tells.
      if (summary.ever_had_processes) empty_for = std::min(empty_for, summary.empty_for);
      watched_empty = std::min(watched_empty, summary.empty_for);
    } else if (summary.inactive_for >= kLeastPause) {
      asleep.push_back(node.name);
      asleep_for = std::min(asleep_for, summary.inactive_for);
    }
  }
  if (working.empty() || (empty.empty() && asleep.empty())) return std::nullopt;
  const bool lasting = empty.empty()
                           ? asleep_for >= limits[kSleepingNodeSeconds]
                           : std::max(watched_empty, std::min(empty_for, work_age)) >= limits[kEmptyNodeSeconds];
  const auto severity = lasting && !staging && !state.job.id.empty() ? Severity::kWarning : Severity::kInfo;
  return empty.empty() ? IdleNodes{severity, asleep, working, asleep_for} : IdleNodes{severity, empty, working};
}

Finding describe_idle_nodes(const JobState& state, const IdleNodes& figures) {
  const auto& [severity, idle, working, asleep_for] = figures;
  Finding finding{.kind = kIdleNode.id, .severity = severity, .nodes = idle};
  finding.figures = {{"idle_nodes", idle.size()}, {"working_nodes", working.size()}, {"asleep_seconds", asleep_for}};
  finding.summary = fmt::format("{}: {} of {} {} nothing while {} work{}", abridged_hosts(idle), idle.size(),
                                counted(state.nodes.size(), "node"), idle.size() == 1 ? "does" : "do",
                                abridged_hosts(working), working.size() == 1 ? "s" : "");
  finding.evidence =
      asleep_for
          ? fmt::format("Every process there has slept for {}.", spoken_duration(*asleep_for))
          : fmt::format("The job runs no program there{}.",
                        state.job.elapsed ? ", " + spoken_duration(*state.job.elapsed) + " after its start" : "");
  const auto& advice = advice_for(state.job.scheduler);
  if (!asleep_for && working.size() == 1) finding.cause = advice.only_first_node;
  finding.remedy = format_advice(advice.use_all_nodes, state.nodes.size());
  if (state.absent_nodes().empty()) finding.need.working_nodes = static_cast<std::uint32_t>(working.size());
  return finding;
}

}  // namespace

const JobCheck kIdleNodeCheck = job_check_by(measure_idle_nodes, describe_idle_nodes);

}  // namespace jobtop
