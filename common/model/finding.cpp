#include "common/model/finding.hpp"

#include <algorithm>
#include <array>

namespace jobtop {
namespace {

constexpr std::array<std::string_view, static_cast<std::size_t>(kLastFindingKind) + 1> kKindNames{
    "oom-kill",       "rank-exit",     "memory-pressure", "memory-growth", "odd-rank",
    "core-pileup",    "thread-pileup", "oversubscribed",  "smt-packing",   "cpu-throttled",
    "cpu-contention", "gpu-memory",    "gpu-pileup",      "gpu-idle",      "io-stall",
    "stalled",        "idle-node",     "idle-cores",      "numa-straddle", "outside-job"};

}  // namespace

std::string_view name_of(FindingKind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 3> kNames{"info", "warning", "critical"};
  return kNames.at(static_cast<std::size_t>(severity));
}

std::string_view label_of(Severity severity) {
  constexpr std::array<std::string_view, 3> kLabels{"INFO", "WARNING", "CRITICAL"};
  return kLabels.at(static_cast<std::size_t>(severity));
}

std::optional<FindingKind> finding_kind_named(std::string_view name) {
  const auto* found = std::find(kKindNames.begin(), kKindNames.end(), name);
  if (found == kKindNames.end()) return std::nullopt;
  return static_cast<FindingKind>(found - kKindNames.begin());
}

bool rebinding_helps(FindingKind kind) {
  return kind == FindingKind::kCorePileup || kind == FindingKind::kThreadPileup || kind == FindingKind::kSmtPacking;
}

void sort_findings(std::vector<Finding>& findings) {
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return a.severity != b.severity ? a.severity > b.severity : a.kind < b.kind;
  });
}

std::optional<Severity> worst_severity(const std::vector<Finding>& findings) {
  std::optional<Severity> worst;
  for (const auto& finding : findings) worst = std::max(worst.value_or(Severity::kInfo), finding.severity);
  return worst;
}

std::string describe_ranks(const RankSet& ranks) { return (ranks.size() == 1 ? "rank " : "ranks ") + ranks.abridged(); }

}  // namespace jobtop
