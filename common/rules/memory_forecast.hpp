// Where a steady climb of memory leads, and what to do about it.
#pragma once

#include "common/rules/rule.hpp"

namespace jobtop {

inline constexpr RuleSetting kGrowthSeconds{"growth_seconds", 3, 600};

// What grows.
enum class GrowthSource : std::uint8_t { kHeaps, kSharedMemory, kKernel, kSomeRanks, kProcesses };

struct MemoryForecast {
  Growth growth;
  // The fastest first.
  Processes growers;
  Seconds until_full = 0;
  // It has lasted long enough, and looks unlike a buffer that is being filled.
  bool is_trusted = false;
  GrowthSource source = GrowthSource::kProcesses;
};

// Nothing unless memory will reach its limit before the job ends.
std::optional<MemoryForecast> forecast_memory(const RuleInput& input);

// Each sets a finding's remedy and need. The second is for JVMs whose heaps may grow past the limit.
void advise_on_growth(const RuleInput& input, const MemoryForecast& forecast, Finding& finding);
void advise_on_heaps(const RuleInput& input, const Processes& machines, Finding& finding);

}  // namespace jobtop
