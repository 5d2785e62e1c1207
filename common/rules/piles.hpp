// Workers that wait for the few CPUs that their masks allow, while allocated cores idle.
#pragma once

#include "common/rules/rule.hpp"

namespace jobtop {

inline constexpr RuleSetting kCriticalWaitPercent{"critical_wait_percent", 1, 100};
// Workers must want this many times the CPUs that they may use. Others' load causes waiting too, but not this.
inline constexpr float kLeastCrowding = 1.25;

// Allocated cores on which the job uses no hyperthread, apart from those that hold `taken`. Other programs may use
// them, which is a fault of its own and must not hide a pile-up.
IdSet free_cores(const RuleInput& input, const CpuSet& taken);

struct PiledThreads {
  BusyThreads across_processes;
  BusyThreads within_processes;
};
PiledThreads find_piled_threads(const RuleInput& input);

struct PileUp {
  BusyThreads threads;
  Severity severity = Severity::kWarning;
  std::size_t free_cores = 0;
  // What other programs take of those, if that is enough to speak of.
  std::optional<float> foreign_cpus;
  // How many times as fast they could run.
  float gain = 1;
};
// Nothing without threads.
std::optional<PileUp> measure_pile(const RuleInput& input, const Rule& rule, BusyThreads threads);
// `who` is the subject of its summary.
Finding describe_pile(const RuleInput& input, const Rule& rule, const PileUp& pile, const std::string& who);

}  // namespace jobtop
