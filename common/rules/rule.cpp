#include "common/rules/rule.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "common/base/strings.hpp"
#include "common/model/average.hpp"

namespace jobtop {
namespace {

// Nothing if rank numbers would not tell the processes apart.
std::optional<RankSet> distinct_ranks(const Processes& processes) {
  RankSet ranks;
  for (const auto* process : processes) {
    if (!process->rank || ranks.contains(*process->rank)) return std::nullopt;
    ranks.insert(*process->rank);
  }
  return ranks;
}

}  // namespace

bool has_kind(const Findings& findings, const Rule& rule) {
  return std::any_of(findings.begin(), findings.end(), [&](const auto& finding) { return finding.kind == rule.id; });
}

float RuleInput::with_hysteresis(const Rule& rule, float threshold, float factor) const {
  return has_kind(standing, rule) ? threshold * factor : threshold;
}

Finding finding_about(const Rule& rule, Severity severity, const Processes& culprits) {
  Finding finding{.kind = rule.id, .severity = severity};
  for (const auto* process : culprits) {
    if (process->rank) finding.ranks.insert(*process->rank);
    if (process->state != kDepartedState) finding.processes.push_back({"", process->id.pid});
  }
  return finding;
}

std::string name_processes(const Processes& processes) {
  if (processes.empty()) return "the job's processes";
  if (processes.size() == 1) return describe(*processes.front());
  if (const auto ranks = distinct_ranks(processes)) return describe_ranks(*ranks);
  const auto& name = processes.front()->name;
  const bool alike = std::all_of(processes.begin(), processes.end(), [&](auto* other) { return other->name == name; });
  return fmt::format("{} {}processes", processes.size(), alike ? name + " " : "");
}

bool is_plural(const Processes& processes) { return processes.size() != 1; }

}  // namespace jobtop
