// The kernel has killed a process of the job for memory.

#include <fmt/format.h>
#include <algorithm>

#include "common/rules/memory_limits.hpp"
#include "common/rules/rule_list.hpp"

namespace jobtop {
namespace {

std::optional<Finding> find_oom_kills(const RuleInput& input) {
  const auto& memory = input.node.memory;
  const auto kills = saturating_sub(memory.oom_kills.value_or(0), memory.unclaimed_oom_kills);
  if (kills == 0) return std::nullopt;
  auto finding = finding_about(kOomKill, Severity::kCritical, {});
  const auto limit =
      memory.tightest_limit.value_or(MemoryLimit{LimitScope::kJob, "", memory.limit_bytes.value_or(0), 0});
  finding.summary = fmt::format("the kernel has killed {} of the job for lack of memory", counted(kills, "process"));
  finding.evidence = fmt::format("The job's cgroup counts {}; {} is {}.", counted(kills, "OOM kill"), limit.name(),
                                 spoken_bytes(limit.limit_bytes));
  if (input.history.inactive.duration() > 0) {
    finding.evidence += " What is left does nothing, and may wait for ever for the dead process.";
  }
  finding.cause = "The job needed more memory than it was allowed.";
  finding.remedy = ask_for_more(input.advice(), limit, kUnmetNeed * static_cast<double>(limit.limit_bytes)) +
                   " How much it wanted is not known. Results of this run may be incomplete.";
  finding.weight = static_cast<float>(kills);
  return finding;
}

// cgroup v1 forgets a kill when its step ends.
void find_past_oom_kill(const JobState& state, const Thresholds& /*limits*/, Findings& findings) {
  if (!state.job.had_oom_killed_step || has_kind(findings, kOomKill)) return;
  const auto& advice = advice_for(state.job.scheduler);
  findings.push_back(
      {.kind = kOomKill.id,
       .severity = Severity::kWarning,
       .summary = "the kernel killed a process of an earlier step for lack of memory",
       .evidence = std::string(advice.past_oom_evidence),
       .cause = "That step needed more memory than it was allowed.",
       .remedy = fmt::format("Ask for more with {}; results of this run may be incomplete. The step is named in {}.",
                             advice.memory_option, log_of(state)),
       .action = RemedyAction::kLog});
}

bool is_the_same_kill(const Finding& /*cause*/, const Finding& exit) {
  return exit.variant == FindingVariant::kKilledForMemory;
}

}  // namespace

const Rule kOomKill{.id = FindingKind{0},
                    .name = "oom-kill",
                    .of_many = "have had a process killed for memory",
                    .hides = {{&kImbalance, Hiding::kWholeJob},
                              {&kMpiBound, Hiding::kWholeJob},
                              {&kRankExit, Hiding::kWholeJob, is_the_same_kill},
                              {&kIdleCores, Hiding::kWholeJob},
                              {&kGpuIdle, Hiding::kWholeJob},
                              {&kIdleNode, Hiding::kWholeJob},
                              {&kStalled, Hiding::kWholeJob}},
                    .check_node = find_oom_kills,
                    .check_job = find_past_oom_kill};

}  // namespace jobtop
