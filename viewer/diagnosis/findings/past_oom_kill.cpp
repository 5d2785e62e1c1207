// The kernel killed a process of a step that has ended.

#include <fmt/format.h>

#include "common/rules/memory_limits.hpp"
#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {
namespace {

// cgroup v1 forgets a kill when its step ends.
void find_past_oom_kill(const JobState& state, const Thresholds& /*limits*/, Findings& findings) {
  if (!state.job.had_oom_killed_step || has_kind(findings, kOomKill)) return;
  const auto& advice = advice_for(state.job.scheduler);
  findings.push_back({.kind = kOomKill.id,
                      .severity = Severity::kWarning,
                      .summary = "the kernel killed a process of an earlier step for lack of memory",
                      .evidence = std::string(advice.past_oom_evidence),
                      .remedy = fmt::format("Run that step again; it is named in {}.", log_of(state)),
                      .action = RemedyAction::kLog,
                      .is_past = true});
  if (const auto limit = limit_that_killed(state.job)) findings.back().need.memory = unmet_need(*limit);
}

}  // namespace

const JobCheck kPastOomKillCheck = find_past_oom_kill;

}  // namespace jobtop
