#include "viewer/diagnosis/diagnosis.hpp"

#include <fmt/format.h>

#include <list>
#include <map>

#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"
#include "common/rules/hiding.hpp"
#include "viewer/diagnosis/postmortem.hpp"

namespace jobtop {
namespace {

// The worst node speaks for all that share a fault.
Findings merge_node_findings(const JobState& state, Findings NodeReport::*list) {
  struct Merged {
    const Finding* speaker = nullptr;
    Finding all;
  };
  std::map<std::pair<FindingKind, FindingVariant>, Merged> by_kind;
  std::list<Findings> of_absent_nodes;
  for (const auto& node : state.nodes) {
    const auto* own = node.is_live() ? &(*node.report.*list) : &of_absent_nodes.emplace_back();
    const auto full = node.is_live() || list != &NodeReport::findings ? std::nullopt : find_lack_of_room(node);
    if (full) of_absent_nodes.back() = {*full};
    for (const auto& finding : *own) {
      auto& merged = by_kind[{finding.kind, finding.variant}];
      if (merged.speaker == nullptr ||
          std::pair(finding.severity, finding.weight) > std::pair(merged.speaker->severity, merged.speaker->weight)) {
        merged.speaker = &finding;
      }
      merged.all.nodes.push_back(node.name);
      merged.all.ranks |= finding.ranks;
      merged.all.need.add(finding.need);
      merged.all.processes.insert(merged.all.processes.end(), finding.processes.begin(), finding.processes.end());
    }
  }
  Findings findings;
  for (auto& entry : by_kind) {
    auto& all = entry.second.all;
    auto finding = *entry.second.speaker;
    finding.summary =
        fmt::format("{}: {}", finding.nodes.empty() ? all.nodes.front() : finding.nodes.front(), finding.summary);
    if (all.nodes.size() > 1) {
      finding.summary += fmt::format("; likewise on {}", counted(all.nodes.size() - 1, "more node"));
      finding.evidence += fmt::format(" In all: {}{}.", abridged_hosts(all.nodes),
                                      all.ranks.empty() ? "" : ", " + describe_ranks(all.ranks));
    }
    finding.nodes = std::move(all.nodes);
    finding.ranks = std::move(all.ranks);
    finding.need = all.need;
    finding.processes = std::move(all.processes);
    findings.push_back(std::move(finding));
  }
  return findings;
}

// A finding that names a process also says where that is in the user's code.
void add_places(const JobState& state, Findings& findings) {
  const auto groups = findings.empty() ? std::vector<DoingGroup>() : doing_of(state);
  for (auto& finding : findings) {
    const auto first = finding.processes.empty() ? NodePid() : finding.processes.front();
    const auto group =
        std::find_if(groups.begin(), groups.end(), [&](auto& each) { return each.has(first, finding.ranks); });
    if (finding.is_past || group == groups.end()) continue;
    const auto& told = group->place.location.empty() ? group->place.function : group->place.location;
    if (contains(finding.summary + finding.evidence + finding.cause, told)) continue;
    finding.evidence += fmt::format(" {}: {}.", group->age > kFreshDoing ? spoken_duration(group->age) + " ago" : "Now",
                                    group->sentence());
  }
}

}  // namespace

#define JOBTOP_LIST_CHECK(name) name,
Diagnosis::Diagnosis() : checks_{JOBTOP_JOB_CHECKS(JOBTOP_LIST_CHECK)} {}

void Diagnosis::judge(JobState& state, const Thresholds& limits) {
  if (state.ending) state.postmortem = make_postmortem(state, *state.ending);
  state.hidden_findings.clear();
  if (!state.job.is_running()) return state.findings.clear();
  auto findings = merge_node_findings(state, &NodeReport::findings);
  for (const auto& check : checks_) check(state, limits, findings);
  drop_silenced(findings, limits);
  state.hidden_findings = hide_symptoms(findings);
  for (auto& finding : merge_node_findings(state, &NodeReport::hidden_findings)) {
    state.hidden_findings.push_back(std::move(finding));
  }
  add_places(state, findings);
  state.findings = std::move(findings);
}

}  // namespace jobtop
