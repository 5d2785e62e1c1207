// Of the ways in which a job can stall, the one that says most.

#include <fmt/format.h>
#include <algorithm>

#include "viewer/diagnosis/findings/stalls.hpp"

namespace jobtop {
namespace {

bool something_wakes(const JobState& state, Seconds watched) {
  // A report is too short to see one wake that does so less often.
  constexpr Seconds kRecently = 10;
  const auto wakes = [&](const ProcessState& process) {
    return !is_launcher_name(process.name) &&
           process.age > process.still_for + (process.still_for < watched - 1 ? watched : kRecently) &&
           process.still_for < std::max(watched - 1, kRecently);
  };
  return std::any_of(state.nodes.begin(), state.nodes.end(), [&](const Node& node) {
    return std::any_of(node.report->state.processes.begin(), node.report->state.processes.end(), wakes);
  });
}

Finding with_last_error(const JobState& state, Finding finding) {
  if (const auto* log = log_ending_in_error(state)) {
    finding.evidence += " Its log ends with an error: " + log->last_error;
  }
  return finding;
}

std::optional<Finding> find_stall(const JobState& state, const Thresholds& limits) {
  if (auto deadlock = find_mpi_deadlock(state, limits)) return with_last_error(state, *deadlock);
  if (auto hang = find_training_hang(state, limits)) return with_last_error(state, *hang);
  auto still = find_standstill(state, limits);
  auto polling = find_polling_after_error(state, limits);
  if (!still) return polling ? polling : find_spinning(state, limits);
  if (polling && still->cause.empty()) {
    std::tie(polling->ranks, polling->processes) = std::tie(still->ranks, still->processes);
    return polling;
  }
  // A wait whose cause is known keeps its own words.
  if (polling) {
    still->severity = polling->severity;
    still->variant = polling->variant;
    still->is_unsettled = false;
  }
  // One that sleeps between its steps is getting somewhere.
  const auto* progress = progress_of(state);
  if (still->severity == Severity::kInfo && progress != nullptr && progress->per_second) return std::nullopt;
  return with_last_error(state, *still);
}

void check_stalls(const JobState& state, const Thresholds& limits, Findings& findings) {
  if (auto stall = all_nodes_report(state) ? find_stall(state, limits) : std::nullopt) {
    findings.push_back(std::move(*stall));
  }
}

}  // namespace

Stillness stillness_of(const JobState& state) {
  Stillness still;
  for (const auto& node : state.nodes) {
    const auto& summary = node.report->summary;
    still.inactive_for = std::min(still.inactive_for, summary.inactive_for);
    if (summary.empty_for <= 0 || summary.ever_had_processes) {
      still.asleep_for = std::min(still.asleep_for, summary.asleep_for);
    }
    still.has_work = still.has_work || summary.has_batch_work;
    still.is_stopped = still.is_stopped || summary.all_stopped;
    still.wakes_on_timer = still.wakes_on_timer || summary.wakes_on_timer;
  }
  if (still.asleep_for == kEndless) still.asleep_for = still.inactive_for;
  still.has_traffic = something_wakes(state, still.inactive_for);
  return still;
}

const LogState* log_ending_in_error(const JobState& state) {
  for (const auto& node : state.nodes) {
    if (const auto& log = node.report->state.log; log && log->ends_in_error) return &*log;
  }
  return nullptr;
}

Finding stall_of_job(const JobState& state) {
  return {.kind = kStalled.id,
          .nodes = all_node_names(state),
          .remedy = fmt::format("See where it waits: {}", command_for(state, "stacks")),
          .action = RemedyAction::kStacks};
}

const JobCheck kStalledCheck = check_stalls;

}  // namespace jobtop
