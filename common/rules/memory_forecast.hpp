// Where a steady climb of memory leads, and what to do about it.
#pragma once

#include "common/rules/rule.hpp"

namespace jobtop {

inline constexpr RuleSetting kGrowthSeconds{"growth_seconds", 3, 600};

struct MemoryForecast {
  Growth growth;
  // The fastest first.
  Processes growers;
  Seconds until_full = 0;
  // It has lasted long enough, and looks unlike a buffer that is being filled.
  bool is_trusted = false;
  std::string cause;
  std::string remedy;
  std::optional<MemoryNeed> need;
};

struct HeapRemedy {
  // The -Xmx with which they fit; empty if none would.
  std::string text;
  // That of their heaps as they are.
  MemoryNeed need;
};

// For JVMs whose heaps may grow past the limit.
HeapRemedy smaller_heaps(const RuleInput& input, const Processes& machines);

// Nothing unless memory will reach its limit before the job ends.
std::optional<MemoryForecast> forecast_memory(const RuleInput& input);

}  // namespace jobtop
