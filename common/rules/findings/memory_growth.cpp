// Memory climbs steadily, and will reach its limit before the job ends.

#include <fmt/format.h>
#include <algorithm>

#include "common/rules/memory_forecast.hpp"
#include "common/rules/rule_list.hpp"

namespace jobtop {
namespace {

std::optional<Finding> find_memory_growth(const RuleInput& input) {
  constexpr Seconds kImminent = 300;
  const auto forecast = forecast_memory(input);
  if (!forecast) return std::nullopt;
  const auto& [growth, growers, until_full, is_trusted, cause, remedy] = *forecast;
  const auto limit = input.node.memory.tightest_limit.value_or(MemoryLimit());
  const auto time_left = input.facts.time_left;
  const auto severity = !is_trusted              ? Severity::kInfo
                        : until_full < kImminent ? Severity::kCritical
                                                 : Severity::kWarning;
  auto finding = finding_about(kMemoryGrowth, severity, growers);
  const auto rate = spoken_bytes(growth.bytes_per_second) + "/s";
  finding.summary =
      fmt::format("{} grow{} {}, and will reach {} in about {}", growers.empty() ? "memory" : name_processes(growers),
                  growers.size() > 1 ? "" : "s", rate, limit.name(), spoken_duration(until_full));
  finding.evidence = fmt::format("Memory has risen steadily for {}, to {} of {}{}.", spoken_duration(growth.span),
                                 spoken_bytes(limit.used_bytes), spoken_bytes(limit.limit_bytes),
                                 time_left ? fmt::format("; the job has {} left", spoken_duration(*time_left)) : "");
  finding.cause = cause;
  finding.remedy = remedy;
  finding.weight = static_cast<float>(1 / (until_full + 1));
  return finding;
}

}  // namespace

const Rule kMemoryGrowth{.id = FindingKind{3},
                         .name = "memory-growth",
                         .of_many = "will run out of memory",
                         .settings = {&kGrowthSeconds},
                         .explains = {Symptom::kKernelTime, Symptom::kQuiet},
                         .check_node = find_memory_growth};

}  // namespace jobtop
