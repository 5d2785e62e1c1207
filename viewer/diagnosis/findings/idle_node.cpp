// Some nodes do nothing while others work.

#include <fmt/format.h>
#include <algorithm>

#include "common/base/host_list.hpp"
#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {
namespace {

constexpr Seconds kLeastEmptyTime = 1;

void find_idle_nodes(const JobState& state, const Thresholds& limits, Findings& findings) {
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
  if (working.empty() || (empty.empty() && asleep.empty())) return;

  Finding finding;
  finding.kind = kIdleNode.id;
  finding.nodes = empty.empty() ? asleep : empty;
  const bool lasting = empty.empty()
                           ? asleep_for >= limits[kSleepingNodeSeconds]
                           : std::max(watched_empty, std::min(empty_for, work_age)) >= limits[kEmptyNodeSeconds];
  finding.severity = lasting && !staging && !state.job.id.empty() ? Severity::kWarning : Severity::kInfo;
  finding.summary =
      fmt::format("{}: {} of {} {} nothing while {} work{}", abridged_hosts(finding.nodes), finding.nodes.size(),
                  counted(state.nodes.size(), "node"), finding.nodes.size() == 1 ? "does" : "do",
                  abridged_hosts(working), working.size() == 1 ? "s" : "");
  finding.evidence =
      empty.empty()
          ? fmt::format("Every process there has slept for {}.", spoken_duration(asleep_for))
          : fmt::format("The job runs no program there{}.",
                        state.job.elapsed ? ", " + spoken_duration(*state.job.elapsed) + " after its start" : "");
  const auto& advice = advice_for(state.job.scheduler);
  if (!empty.empty() && working.size() == 1) finding.cause = advice.only_first_node;
  finding.remedy = format_advice(advice.use_all_nodes, state.nodes.size());
  if (state.absent_nodes().empty()) finding.need.working_nodes = static_cast<std::uint32_t>(working.size());
  findings.push_back(std::move(finding));
}

}  // namespace

const JobCheck kIdleNodeCheck = find_idle_nodes;

}  // namespace jobtop
