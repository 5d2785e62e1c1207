// What the rules of a node are given, and the pieces that they share. A rule is a pure function of its evidence.
#pragma once

#include <algorithm>

#include "common/advice/binding_advice.hpp"
#include "common/advice/scheduler_advice.hpp"
#include "common/model/busy_threads.hpp"
#include "common/model/thresholds.hpp"
#include "common/rules/node_history.hpp"

namespace jobtop {

using Findings = std::vector<Finding>;

struct RuleInput {
  // The recent average.
  const NodeState& node;
  const NodeHistory& history;
  const Thresholds& limits;
  JobFacts facts;
  // What was found at the last sample.
  const Findings& standing;

  // A threshold, lowered a little for a finding that stands already, so that it does not flicker.
  float with_hysteresis(FindingKind kind, float threshold, float factor = 0.75F) const;
  bool under_slurm() const { return node.allocation != Allocation::kNone; }
};

// A finding that names `culprits`. Node names are filled in later.
Finding finding_about(FindingKind kind, Severity severity, const Processes& culprits);
bool has_kind(const Findings& findings, FindingKind kind);

// "ranks 4-7", "python3 (PID 52)", "8 python3 processes".
std::string name_processes(const Processes& processes);
// Whether that name takes a plural verb.
bool is_plural(const Processes& processes);

// Allocated cores on which nobody uses any hyperthread, apart from those that hold `taken`.
IdSet free_cores(const RuleInput& input, const CpuSet& taken);

// CPU rules, in their order of precedence: each sees what those before it found.
void find_pileups(const RuleInput& input, Findings& findings);
void find_crowding(const RuleInput& input, Findings& findings);
void find_smt_packing(const RuleInput& input, Findings& findings);
void find_numa_straddle(const RuleInput& input, Findings& findings);
void find_idle_cores(const RuleInput& input, Findings& findings);
void find_throttling(const RuleInput& input, Findings& findings);
void find_outside_processes(const RuleInput& input, Findings& findings);

void find_oom_kills(const RuleInput& input, Findings& findings);
void find_memory_growth(const RuleInput& input, Findings& findings);
void find_memory_pressure(const RuleInput& input, Findings& findings);
void find_io_stalls(const RuleInput& input, Findings& findings);
void find_gpu_faults(const RuleInput& input, Findings& findings);

// A request for memory with room to spare: "1200M", "12G".
std::string memory_request(double needed_bytes);

}  // namespace jobtop
