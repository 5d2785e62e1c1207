#include "common/model/finding.hpp"

#include <algorithm>
#include <array>

namespace jobtop {

std::string_view name_of(Severity severity) {
  constexpr std::array<std::string_view, 3> kNames{"info", "warning", "critical"};
  return kNames.at(static_cast<std::size_t>(severity));
}

std::string_view label_of(Severity severity) {
  constexpr std::array<std::string_view, 3> kLabels{"INFO", "WARNING", "CRITICAL"};
  return kLabels.at(static_cast<std::size_t>(severity));
}

std::string Finding::whole_remedy() const {
  return remedy + (remedy.empty() || request_advice.empty() ? "" : " ") + request_advice;
}

std::optional<Severity> worst_severity(const std::vector<Finding>& findings) {
  std::optional<Severity> worst;
  for (const auto& finding : findings) worst = std::max(worst.value_or(Severity::kInfo), finding.severity);
  return worst;
}

std::string describe_ranks(const RankSet& ranks) { return (ranks.size() == 1 ? "rank " : "ranks ") + ranks.abridged(); }

}  // namespace jobtop
