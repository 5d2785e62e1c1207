#include "common/rules/rule.hpp"

#include <fmt/format.h>

#include <cmath>

#include <map>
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

bool has_kind(const Findings& findings, FindingKind kind) {
  return std::any_of(findings.begin(), findings.end(), [&](const auto& finding) { return finding.kind == kind; });
}

float RuleInput::with_hysteresis(FindingKind kind, float threshold, float factor) const {
  return has_kind(standing, kind) ? threshold * factor : threshold;
}

Finding finding_about(FindingKind kind, Severity severity, const Processes& culprits) {
  Finding finding;
  finding.kind = kind;
  finding.severity = severity;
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

IdSet free_cores(const RuleInput& input, const CpuSet& taken) {
  const auto& node = input.node;
  std::map<std::uint32_t, Percent> load;
  for (const auto& cpu : node.cpus) load[cpu.core] += cpu.busy_percent.value_or(100);
  const bool standing = has_kind(input.standing, FindingKind::kCorePileup) ||
                        has_kind(input.standing, FindingKind::kThreadPileup) ||
                        has_kind(input.standing, FindingKind::kSmtPacking);
  // Where only the number of the job's cores is known, idle ones beyond it are other jobs'.
  auto wanted = node.allocation == Allocation::kCountOnly
                    ? saturating_sub(node.granted_cores(), node.cores_of(taken).size())
                    : node.cpus.size();
  IdSet free;
  for (const auto core : (node.cores_of(node.allocated_cpus()) - node.cores_of(taken)).ids()) {
    if (wanted == 0 || load[core] >= input.limits.free_core_percent * (standing ? 1.4F : 1)) continue;
    free.insert(core);
    --wanted;
  }
  return free;
}

std::string memory_request(double needed_bytes) {
  const auto megabytes = needed_bytes * 1.25 / kMiB;
  if (megabytes < 4000) return fmt::format("{:.0f}M", std::max(1.0, std::ceil(megabytes / 100)) * 100);
  return fmt::format("{:.0f}G", std::ceil(megabytes / 1024));
}

}  // namespace jobtop
