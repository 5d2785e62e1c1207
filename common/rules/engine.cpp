#include "common/rules/engine.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <list>
#include <map>

#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"
#include "common/rules/gpus.hpp"
#include "common/rules/hiding.hpp"
#include "common/rules/node_summary.hpp"

namespace jobtop {
namespace {

#define JOBTOP_LIST_RULE(name) &(name),
constexpr std::array kRules{JOBTOP_RULES(JOBTOP_LIST_RULE)};

// The size of the list for an unknown kind.
std::size_t place_of(FindingKind kind) {
  return static_cast<std::size_t>(
      std::find_if(kRules.begin(), kRules.end(), [&](auto* rule) { return rule->id == kind; }) - kRules.begin());
}

Findings check_absent_node(const JobState& state, const Node& node) {
  Findings findings;
  for (const auto* rule : kRules) {
    if (rule->check_absent_node == nullptr) continue;
    if (auto finding = rule->check_absent_node(state, node)) findings.push_back(std::move(*finding));
  }
  return findings;
}

// The worst node speaks for all that share a fault.
Findings merge_node_findings(const JobState& state) {
  struct Merged {
    const Finding* speaker = nullptr;
    Finding all;
  };
  std::map<std::pair<FindingKind, FindingVariant>, Merged> by_kind;
  std::list<Findings> of_absent_nodes;
  for (const auto& node : state.nodes) {
    for (const auto& finding :
         node.is_live() ? node.report->findings : of_absent_nodes.emplace_back(check_absent_node(state, node))) {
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

std::span<const Rule* const> all_rules() { return kRules; }

const Rule& rule_of(FindingKind kind) {
  static const Rule unknown{.name = "unknown"};
  return place_of(kind) < kRules.size() ? *kRules.at(place_of(kind)) : unknown;
}

std::vector<const RuleSetting*> rule_settings() {
  std::vector settings{&kWindowSeconds};
  for (const auto* rule : kRules) settings.insert(settings.end(), rule->settings.begin(), rule->settings.end());
  return settings;
}

std::string_view name_of(FindingKind kind) { return rule_of(kind).name; }
std::string_view words_for_many(FindingKind kind) { return rule_of(kind).of_many; }

std::optional<FindingKind> finding_kind_named(std::string_view name) {
  const auto* found = std::find_if(kRules.begin(), kRules.end(), [&](auto* rule) { return rule->name == name; });
  return found == kRules.end() ? std::nullopt : std::optional((*found)->id);
}

bool rebinding_helps(FindingKind kind) { return rule_of(kind).rebinding_helps; }

void sort_findings(Findings& findings) {
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return a.severity != b.severity ? a.severity > b.severity : place_of(a.kind) < place_of(b.kind);
  });
}

void drop_silenced(Findings& findings, const Thresholds& limits) {
  std::erase_if(findings, [&](auto& finding) {
    return std::count(limits.silenced.begin(), limits.silenced.end(), finding.kind) > 0;
  });
}

NodeRules::NodeRules() {
  for (const auto* rule : kRules) {
    if (rule->check_node) checks_.push_back(rule->check_node);
  }
}

NodeReport NodeRules::check(NodeState sample, const std::string& node_name, const Thresholds& limits,
                            const JobFacts& facts) {
  // Shorter than this, the scheduler's own unevenness looks like a fault.
  constexpr Seconds kLeastCpuEvidence = 1.5;
  constexpr double kIntervalTolerance = 0.9;
  recent_.forget_beyond(limits[kWindowSeconds] - sample.interval);
  recent_.add(sample);
  history_.note(sample);
  const auto& recent = recent_.mean();
  const bool has_cpu_evidence =
      recent.interval >= kIntervalTolerance * std::min<Seconds>(kLeastCpuEvidence, limits[kWindowSeconds]);

  Findings found;
  const RuleInput input{
      recent, sample,    has_cpu_evidence, has_cpu_evidence ? busy_threads_of(recent) : BusyThreads(), history_, limits,
      facts,  standing_, node_name};
  for (const auto& check : checks_) {
    if (auto finding = check(input)) found.push_back(std::move(*finding));
  }

  if (are_gpus_saturated(recent)) drop_lost_cpu_time(found);
  for (auto& finding : found) {
    finding.nodes = {node_name};
    for (auto& process : finding.processes) process.node = node_name;
  }
  standing_ = found;
  drop_silenced(found, limits);
  hide_symptoms(found);
  auto summary = summarise(sample, recent, history_, limits);
  return {std::move(sample), true, std::move(summary), std::move(found)};
}

JobRules::JobRules() {
  for (const auto* rule : kRules) {
    if (rule->check_job) checks_.push_back(rule->check_job);
  }
}

Findings JobRules::check(const JobState& state, const Thresholds& limits) {
  if (!state.job.is_running()) return {};
  auto findings = merge_node_findings(state);
  for (const auto& check : checks_) check(state, limits, findings);
  drop_silenced(findings, limits);
  hide_symptoms(findings);
  add_places(state, findings);
  return findings;
}

}  // namespace jobtop
