// Memory climbs steadily, and will reach its limit before the job ends.

#include <fmt/format.h>
#include <algorithm>

#include "common/rules/memory_forecast.hpp"
#include "common/rules/memory_limits.hpp"
#include "common/rules/rule_list.hpp"

namespace jobtop {
namespace {

// No climb need be seen for this. Several heaps that only together are too large may never fill at once.
std::optional<Finding> find_oversized_heap(const RuleInput& input) {
  const auto& limit = input.node.memory.tightest_limit;
  Processes machines;
  for (const auto& process : input.sample.processes) {
    const bool is_stated = process.heap ? process.heap->is_limit_stated : has_role(process.name, ProgramRole::kJvm);
    if (limit && is_stated && heap_limit(process) >= limit->limit_bytes) machines.push_back(&process);
  }
  if (!limit || machines.empty()) return std::nullopt;
  const auto& first = *machines.front();
  auto finding = finding_about(kMemoryGrowth, Severity::kWarning, machines);
  finding.summary =
      fmt::format("the heap of {} may grow to {}, and {} is {}", name_processes(machines),
                  spoken_bytes(heap_limit(first).value_or(0)), limit->name(), spoken_bytes(limit->limit_bytes));
  finding.evidence = fmt::format("{} {} of the limit are used.",
                                 first.heap ? fmt::format("The heap holds {} now, by the JVM's own counters;",
                                                          spoken_bytes(first.heap->used_bytes))
                                            : "Its command line says so;",
                                 spoken_bytes(limit->used_bytes));
  finding.cause = "A JVM lets garbage fill its heap up to -Xmx, so it can be killed for memory that it does not need.";
  const auto heaps = smaller_heaps(input, machines);
  std::tie(finding.remedy, finding.need.memory) = std::tie(heaps.text, heaps.need);
  return finding;
}

std::optional<Finding> find_memory_growth(const RuleInput& input) {
  constexpr Seconds kImminent = 300;
  const auto forecast = forecast_memory(input);
  if (auto heap = find_oversized_heap(input);
      heap && !(forecast && forecast->is_trusted && forecast->until_full < kImminent)) {
    return heap;
  }
  if (!forecast) return std::nullopt;
  const auto& [growth, growers, until_full, is_trusted, cause, remedy, need] = *forecast;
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
  finding.need.memory = need;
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
