// Nothing in the job moves, or all of its ranks only spin.

#include <fmt/format.h>
#include <algorithm>

#include "common/base/strings.hpp"
#include "viewer/diagnosis/findings/mpi_deadlock.hpp"
#include "viewer/diagnosis/findings/training_hang.hpp"
#include "viewer/diagnosis/job_checks.hpp"
#include "viewer/diagnosis/wait_chains.hpp"

namespace jobtop {
namespace {

// A process that will wake on a timer may sleep this many times as long as a job may otherwise stand still.
constexpr float kGraceFactorForTimers = 10;

// The least over all nodes.
struct Standstill {
  Seconds inactive_for = kEndless;
  Seconds asleep_for = kEndless;
  Seconds spinning_for = kEndless;
  bool has_work = false;
  bool is_stopped = false;
  bool wakes_on_timer = false;
  std::size_t ranks = 0;
};

void name_waiters(const WaitChain& chain, Finding& finding) {
  Processes others;
  for (const auto& [node, process] : chain.waiters) {
    finding.processes.push_back({node->name, process->id.pid});
    if (process->rank) finding.ranks.insert(*process->rank);
    if (std::count(chain.links.begin(), chain.links.end(), WaitLink{node, process}) == 0) others.push_back(process);
  }
  if (others.empty()) return;
  finding.evidence += fmt::format(" {} wait{} behind that.", name_processes(others), is_plural(others) ? "" : "s");
}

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

// Whatever else in the job wakes. Another thread might still break a cycle, so that takes longer.
bool cannot_end(const WaitChain& chain, const Thresholds& limits) {
  return (chain.is_cycle || says_as_much(chain.kind(), BlockerKind::kDeadlock)) &&
         std::all_of(chain.links.begin(), chain.links.end(), [&](WaitLink link) {
           const bool is_certain = chain.is_cycle && link.process->thread_count == 1;
           return !link.process->blocker.value_or(Blocker()).timeout &&
                  link.process->still_for >= limits[is_certain ? kOddRankSeconds : kStallSeconds];
         });
}

// It tries again and again, so it never sleeps for long. But it has hardly computed in all its life.
bool has_never_got_through(const WaitChain& chain, const Thresholds& limits) {
  constexpr double kMostCpuShare = 0.1;
  const auto& process = chain.first();
  const auto detail = process.blocker.value_or(Blocker()).detail;
  return (chain.kind() == BlockerKind::kConnect || detail == BlockerDetail::kRefused ||
          detail == BlockerDetail::kMayBeRefused || detail == BlockerDetail::kPolledPort) &&
         process.age >= limits[kStallSeconds] && process.cpu_time < kMostCpuShare * process.age;
}

// Null if none does.
const LogState* log_ending_in_error(const JobState& state) {
  for (const auto& node : state.nodes) {
    if (const auto& log = node.report->state.log; log && log->ends_in_error) return &*log;
  }
  return nullptr;
}

// A program that sleeps on a timer. Both parts are null if none does.
WaitLink find_poller(const JobState& state) {
  for (const auto& node : state.nodes) {
    for (const auto& process : node.report->state.processes) {
      if (process.blocker && process.blocker->kind == BlockerKind::kTimer &&
          !has_role(process.name, ProgramRole::kPause) && !is_launcher_name(process.name)) {
        return {&node, &process};
      }
    }
  }
  return {};
}

// Such a program logs the failure of one job, and goes on waiting for the others.
bool runs_workflow(const Node& node) {
  const auto& processes = node.report->state.processes;
  return std::any_of(processes.begin(), processes.end(), [](const ProcessState& process) {
    return mentions_program(process.program->command,
                            [](const KnownProgram& known) { return known.role == ProgramRole::kWorkflow; });
  });
}

// Its last news is an error, it has hardly computed in all its life, and it keeps looking for something. What it starts
// for that, such as curl, may take too much for a standstill.
bool polls_after_error(const JobState& state, const Thresholds& limits, const Standstill& still) {
  constexpr double kMostCpuShare = 0.1;
  const auto elapsed = state.job.elapsed.value_or(0);
  const auto is_idle = [&](const Node& node) {
    const auto& report = *node.report;
    return !report.summary.working && !report.summary.staging && !runs_workflow(node) &&
           report.state.job_cpu_time < kMostCpuShare * elapsed;
  };
  return still.has_work && still.wakes_on_timer && elapsed >= limits[kStallSeconds] &&
         log_ending_in_error(state) != nullptr && std::all_of(state.nodes.begin(), state.nodes.end(), is_idle) &&
         something_wakes(state, still.inactive_for);
}

void describe_standstill(const JobState& state, const Thresholds& limits, const Standstill& still, Finding& finding) {
  const bool has_traffic = something_wakes(state, still.inactive_for);
  // Beside a process that wakes, waiting for a caller or for data is a server's or a pipeline's daily life.
  const auto chain = find_wait_chain(state, [&](const WaitChain& found) {
    const bool polls =
        found.kind() == BlockerKind::kTimer && found.first().blocker.value_or(Blocker()).detail != BlockerDetail::kNone;
    // A loader's idle worker only waits for its rank.
    if (found.first().is_worker && found.first().rank) return false;
    return !has_traffic || polls || says_as_much(found.kind(), BlockerKind::kInput) ||
           found.first().still_for >= limits[kStallSeconds];
  });
  const auto duration = std::max(still.inactive_for, still.asleep_for);
  const bool is_locked_out = chain && has_never_got_through(*chain, limits);
  // One slow connection is no fault, so it must be seen to go on.
  const bool is_proven =
      is_locked_out && (chain->kind() == BlockerKind::kConnect
                            ? duration >= limits[kOddRankSeconds] * kDurationTolerance
                            : chain->first().blocker.value_or(Blocker()).detail != BlockerDetail::kMayBeRefused);
  const bool is_hopeless = (chain && cannot_end(*chain, limits)) || is_proven;
  if (is_hopeless || still.asleep_for >= limits[kStallSeconds] * (still.wakes_on_timer ? kGraceFactorForTimers : 1)) {
    finding.severity = Severity::kWarning;
  }
  finding.is_unsettled = is_locked_out && finding.severity == Severity::kInfo;
  finding.summary = fmt::format("the job has computed and moved next to nothing for {}", spoken_duration(duration));
  finding.evidence = "On every node it uses under 2% of a CPU, and reads and writes under 16 KB/s.";
  if (chain) {
    finding.evidence = fmt::format("The job has computed and moved next to nothing for {}.", spoken_duration(duration));
    finding.summary = describe(*chain, state.nodes.size() > 1);
    name_waiters(*chain, finding);
    explain_wait(state, *chain, finding);
    if (!finding.cause.empty() && !is_idle_pool(*chain)) finding.variant = FindingVariant::kHang;
  }
  if (const auto poller = find_poller(state); !chain && has_traffic && poller.process != nullptr) {
    finding.processes = {{poller.node->name, poller.process->id.pid}};
    finding.remedy = fmt::format("See where it waits with {}, and what it tries with {} --trace-polling",
                                 command_for(state, "stacks"), command_for(state, "report"));
  }
  if (still.is_stopped) {
    finding.cause = "Its processes are stopped by a signal (state T).";
    finding.remedy = "Let them go on: " + format_advice(advice_for(state.job.scheduler).continue_job, state.job.id);
    finding.action = RemedyAction::kContinue;
  }
}

// A wait whose cause is known keeps its own words.
void describe_polling_after_error(const JobState& state, Finding& finding) {
  finding.severity = Severity::kWarning;
  finding.variant = FindingVariant::kHang;
  finding.is_unsettled = false;
  if (!finding.cause.empty()) return;
  finding.summary = "the job has only slept and looked again since an error";
  finding.evidence = fmt::format("It has used under a tenth of a CPU in its {}, and has logged nothing new since.",
                                 spoken_duration(state.job.elapsed.value_or(0)));
  if (const auto* log = log_ending_in_error(state)) finding.cause = "It did not stop at this error: " + log->last_error;
  finding.remedy = "Mend that error and submit again; have the loop that waits give up when its process has gone.";
  finding.action = RemedyAction::kLog;
}

void add_last_error(const JobState& state, Finding& finding) {
  if (const auto* log = log_ending_in_error(state)) {
    finding.evidence += " Its log ends with an error: " + log->last_error;
  }
}

// These are claims about the whole job, so they need every node's word.
void find_standstill(const JobState& state, const Thresholds& limits, Findings& findings) {
  Standstill still;
  Finding finding{.kind = kStalled.id,
                  .remedy = fmt::format("See where it waits: {}", command_for(state, "stacks")),
                  .action = RemedyAction::kStacks};
  for (const auto& node : state.nodes) {
    if (!node.is_live()) return;
    const auto& summary = node.report->summary;
    still.inactive_for = std::min(still.inactive_for, summary.inactive_for);
    if (summary.empty_for <= 0 || summary.ever_had_processes) {
      still.asleep_for = std::min(still.asleep_for, summary.asleep_for);
    }
    if (!summary.groups.empty()) still.spinning_for = std::min(still.spinning_for, summary.spinning_for);
    for (const auto& group : summary.groups) still.ranks += group.ranks.size();
    still.has_work = still.has_work || summary.has_batch_work;
    still.is_stopped = still.is_stopped || summary.all_stopped;
    still.wakes_on_timer = still.wakes_on_timer || summary.wakes_on_timer;
    finding.nodes.push_back(node.name);
  }
  if (still.asleep_for == kEndless) still.asleep_for = still.inactive_for;
  const bool stands_still =
      still.has_work && still.inactive_for > 0 && std::max(still.inactive_for, still.asleep_for) >= kLeastPause;
  const bool polls_in_vain = polls_after_error(state, limits, still);
  auto deadlock = find_mpi_deadlock(state, limits);
  if (!deadlock) deadlock = find_training_hang(state, limits);
  if (deadlock) {
    add_last_error(state, *deadlock);
    findings.emplace_back(std::move(*deadlock)).kind = kStalled.id;
  } else if (stands_still || polls_in_vain) {
    if (stands_still) describe_standstill(state, limits, still, finding);
    if (polls_in_vain) describe_polling_after_error(state, finding);
    if (finding.severity == Severity::kInfo && finding.cause.empty()) finding.variant = FindingVariant::kQuiet;
    if (!contains(finding.cause, "at this error")) add_last_error(state, finding);
    // One that sleeps between its steps is getting somewhere.
    const auto* progress = progress_of(state);
    if (finding.severity > Severity::kInfo || progress == nullptr || !progress->per_second) {
      findings.push_back(std::move(finding));
    }
  } else if (still.ranks > 1 && still.spinning_for >= limits[kSpinSeconds]) {
    finding.summary = fmt::format("all ranks have spun for {} with no I/O and no change in memory",
                                  spoken_duration(still.spinning_for));
    finding.evidence = "A long computation looks like this, and so does a deadlock, because MPI spins while it waits.";
    findings.push_back(std::move(finding));
  }
}

}  // namespace

const JobCheck kStalledCheck = find_standstill;

}  // namespace jobtop
