// Some nodes do nothing while others work.

#include <fmt/format.h>
#include <algorithm>

#include "common/base/host_list.hpp"
#include "common/rules/rule_list.hpp"

namespace jobtop {
namespace {

constexpr RuleSetting kEmptyNodeSeconds{"empty_node_seconds", 1, kWeekSeconds};
constexpr RuleSetting kSleepingNodeSeconds{"sleeping_node_seconds", 1, kWeekSeconds};
constexpr Seconds kLeastEmptyTime = 1;

void find_idle_nodes(const JobState& state, const Thresholds& limits, Findings& findings) {
  std::vector<std::string> working;
  std::vector<std::string> empty;
  std::vector<std::string> asleep;
  bool empty_for_long = true;
  Seconds asleep_for = kEndless;
  bool staging = true;
  for (const auto& node : state.nodes) {
    if (!node.is_live()) continue;
    const auto& summary = node.report->summary;
    if (summary.working) {
      working.push_back(node.name);
      staging = staging && summary.staging;
    } else if (summary.empty_for >= kLeastEmptyTime) {
      empty.push_back(node.name);
      // Between two steps a node is empty for a moment.
      empty_for_long =
          empty_for_long && (!summary.ever_had_processes || summary.empty_for >= limits[kEmptyNodeSeconds]);
    } else if (summary.inactive_for >= kLeastPause) {
      asleep.push_back(node.name);
      asleep_for = std::min(asleep_for, summary.inactive_for);
    }
  }
  if (working.empty() || (empty.empty() && asleep.empty())) return;

  Finding finding;
  finding.kind = kIdleNode.id;
  finding.nodes = empty.empty() ? asleep : empty;
  const bool lasting = empty.empty() ? asleep_for >= limits[kSleepingNodeSeconds]
                                     : empty_for_long && state.job.elapsed.value_or(0) >= limits[kEmptyNodeSeconds];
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
  finding.remedy = word(advice.use_all_nodes, state.nodes.size(), working.size());
  findings.push_back(std::move(finding));
}

}  // namespace

const Rule kIdleNode{.id = FindingKind{16},
                     .name = "idle-node",
                     .settings = {&kEmptyNodeSeconds, &kSleepingNodeSeconds},
                     .check_job = find_idle_nodes};

}  // namespace jobtop
