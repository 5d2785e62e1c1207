#include "common/rules/hiding.hpp"

#include <algorithm>
#include <set>

#include "common/rules/engine.hpp"

namespace jobtop {
namespace {

Symptom symptom_of(const Finding& finding) {
  auto symptom = Symptom::kNone;
  for (const auto& [variant, shown] : rule_of(finding.kind).shows) {
    if (variant == finding.variant) return shown;
    if (variant == FindingVariant::kPlain) symptom = shown;
  }
  return symptom;
}

bool concerns_the_same(const Finding& cause, const Finding& effect, Symptom symptom) {
  // These name the ranks that suffer. The others name bystanders, such as the ranks that work beside idle cores.
  const bool names_victims =
      symptom == Symptom::kSlowRanks || symptom == Symptom::kMpiTime || symptom == Symptom::kBlockedInKernel;
  const bool is_local = symptom == Symptom::kBlockedInKernel || symptom == Symptom::kLostToMemory;
  if (rule_of(cause.kind).holds_up_job && cause.severity > Severity::kInfo && !is_local) return true;
  if (names_victims && !cause.ranks.empty() && !effect.ranks.empty()) {
    return is_local ? cause.ranks.contains(effect.ranks) : cause.ranks.intersects(effect.ranks);
  }
  const std::set<std::string_view> nodes(cause.nodes.begin(), cause.nodes.end());
  const auto shared =
      std::count_if(effect.nodes.begin(), effect.nodes.end(), [&](auto& node) { return nodes.contains(node); });
  // One node holds up all ranks, but leaves only its own cores idle.
  const bool is_by_node = symptom == Symptom::kIdleCores || symptom == Symptom::kIdleGpus ||
                          symptom == Symptom::kKernelTime || symptom == Symptom::kIoTime ||
                          symptom == Symptom::kCrowding || symptom == Symptom::kPoorPlacement;
  return is_by_node ? shared == std::ssize(effect.nodes) : shared > 0;
}

bool explains(const Finding& cause, const Finding& effect) {
  const auto& explained = rule_of(cause.kind).explains;
  const auto symptom = symptom_of(effect);
  return cause.kind != effect.kind && !cause.is_past && cause.severity >= effect.severity &&
         std::count(explained.begin(), explained.end(), symptom) > 0 && concerns_the_same(cause, effect, symptom);
}

}  // namespace

Findings hide_symptoms(Findings& findings) {
  // One at a time, so that of two that explain each other one stays. The list has causes before their symptoms.
  sort_findings(findings);
  Findings hidden;
  for (auto index = findings.size(); index-- > 0;) {
    const auto cause =
        std::find_if(findings.begin(), findings.end(), [&](auto& other) { return explains(other, findings[index]); });
    if (cause == findings.end()) continue;
    findings[index].hidden_by = cause->kind;
    hidden.insert(hidden.begin(), std::move(findings[index]));
    findings.erase(findings.begin() + static_cast<std::ptrdiff_t>(index));
  }
  return hidden;
}

void drop_lost_cpu_time(Findings& findings) {
  std::erase_if(findings, [](const Finding& finding) {
    const auto symptom = symptom_of(finding);
    return symptom == Symptom::kSlowRanks || symptom == Symptom::kKernelTime || symptom == Symptom::kIoTime ||
           symptom == Symptom::kCrowding || symptom == Symptom::kPoorPlacement;
  });
}

}  // namespace jobtop
