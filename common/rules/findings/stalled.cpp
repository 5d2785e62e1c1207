// Nothing in the job moves, or all of its ranks only spin.

#include <fmt/format.h>
#include <algorithm>

#include "common/rules/rule_list.hpp"

namespace jobtop {
namespace {

constexpr RuleSetting kSpinSeconds{"spin_seconds", 1, kWeekSeconds};

// Both are claims about the whole job, so they need every node's word.
void find_standstill(const JobState& state, const Thresholds& limits, Findings& findings) {
  Seconds inactive_for = kEndless;
  Seconds spinning_for = kEndless;
  bool has_work = false;
  bool stopped = false;
  std::size_t ranks = 0;
  Finding finding;
  for (const auto& node : state.nodes) {
    if (!node.is_live()) return;
    const auto& summary = node.report->summary;
    inactive_for = std::min(inactive_for, summary.inactive_for);
    if (!summary.groups.empty()) spinning_for = std::min(spinning_for, summary.spinning_for);
    for (const auto& group : summary.groups) ranks += group.ranks.size();
    has_work = has_work || summary.has_batch_work;
    stopped = stopped || summary.all_stopped;
    finding.nodes.push_back(node.name);
  }
  finding.kind = kStalled.id;
  finding.remedy = fmt::format("See where it waits: {}", command_for(state, "stacks"));
  finding.action = RemedyAction::kStacks;
  if (has_work && inactive_for >= kLeastPause) {
    finding.severity = inactive_for >= limits[kStallSeconds] ? Severity::kWarning : Severity::kInfo;
    finding.summary =
        fmt::format("nothing in the job has computed or moved data for {}", spoken_duration(inactive_for));
    finding.evidence = "On every node it uses under 2% of a CPU, and reads and writes next to nothing.";
    if (stopped) {
      finding.cause = "Its processes are stopped by a signal (state T).";
      finding.remedy = "Let them go on: " + word(advice_for(state.job.scheduler).continue_job, state.job.id);
      finding.action = RemedyAction::kContinue;
    }
    findings.push_back(std::move(finding));
  } else if (ranks > 1 && spinning_for >= limits[kSpinSeconds]) {
    finding.summary =
        fmt::format("all ranks have spun for {} with no I/O and no change in memory", spoken_duration(spinning_for));
    finding.evidence = "A long computation looks like this, and so does a deadlock, because MPI spins while it waits.";
    findings.push_back(std::move(finding));
  }
}

}  // namespace

const Rule kStalled{.id = FindingKind{15},
                    .name = "stalled",
                    .settings = {&kStallSeconds, &kSpinSeconds},
                    .check_job = find_standstill};

}  // namespace jobtop
