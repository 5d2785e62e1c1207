#include "common/rules/job_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// Shorter than this, a pause is nothing to speak of.
constexpr Seconds kLeastPause = 2.5;

// The worst node speaks for all that share a fault.
Findings merge_node_findings(const JobState& state) {
  struct Merged {
    const Finding* speaker = nullptr;
    Finding all;
  };
  std::map<FindingKind, Merged> by_kind;
  std::list<Findings> left_behind;
  for (const auto& node : state.nodes) {
    if (!node.is_live() && !node.left_at_limit) continue;
    for (const auto& finding :
         node.is_live() ? node.report->findings : left_behind.emplace_back(Findings{describe_lack_of_room(node)})) {
      auto& merged = by_kind[finding.kind];
      if (merged.speaker == nullptr ||
          std::pair(finding.severity, finding.weight) > std::pair(merged.speaker->severity, merged.speaker->weight)) {
        merged.speaker = &finding;
      }
      merged.all.nodes.push_back(node.name);
      merged.all.ranks |= finding.ranks;
      merged.all.processes.insert(merged.all.processes.end(), finding.processes.begin(), finding.processes.end());
    }
  }
  Findings findings;
  for (auto& entry : by_kind) {
    auto& all = entry.second.all;
    auto finding = *entry.second.speaker;
    finding.summary =
        fmt::format("{}: {}", finding.nodes.empty() ? all.nodes.front() : finding.nodes.front(), finding.summary);
    if (all.nodes.size() > 1) {
      finding.summary += fmt::format("; likewise on {}", counted(all.nodes.size() - 1, "more node"));
      finding.evidence += fmt::format(" In all: {}{}.", abridged_hosts(all.nodes),
                                      all.ranks.empty() ? "" : ", " + describe_ranks(all.ranks));
    }
    finding.nodes = std::move(all.nodes);
    finding.ranks = std::move(all.ranks);
    finding.processes = std::move(all.processes);
    findings.push_back(std::move(finding));
  }
  return findings;
}

// cgroup v1 forgets a kill when its step ends.
void find_past_oom_kill(const JobState& state, const Thresholds& /*limits*/, Findings& findings) {
  if (!state.job.had_oom_killed_step || has_kind(findings, FindingKind::kOomKill)) return;
  findings.push_back(
      {.kind = FindingKind::kOomKill,
       .severity = Severity::kWarning,
       .summary = "the kernel killed a process of an earlier step for lack of memory",
       .evidence = "Slurm gives the job a DerivedExitCode of 0:125, its mark for that.",
       .cause = "That step needed more memory than it was allowed.",
       .remedy = fmt::format("Ask for more with --mem; results of this run may be incomplete. The step is named in {}.",
                             log_of(state)),
       .action = RemedyAction::kLog});
}

void find_idle_nodes(const JobState& state, const Thresholds& limits, Findings& findings) {
  std::vector<std::string> working;
  std::vector<std::string> empty;
  std::vector<std::string> asleep;
  bool empty_for_long = true;
  Seconds asleep_for = 1e9;
  bool staging = true;
  for (const auto& node : state.nodes) {
    if (!node.is_live()) continue;
    const auto& summary = node.report->summary;
    if (summary.working) {
      working.push_back(node.name);
      staging = staging && summary.staging;
    } else if (summary.empty_for >= 1) {
      empty.push_back(node.name);
      // Between two steps a node is empty for a moment.
      empty_for_long =
          empty_for_long && (!summary.ever_had_processes || summary.empty_for >= limits.empty_node_seconds);
    } else if (summary.inactive_for >= kLeastPause) {
      asleep.push_back(node.name);
      asleep_for = std::min(asleep_for, summary.inactive_for);
    }
  }
  if (working.empty() || (empty.empty() && asleep.empty())) return;

  Finding finding;
  finding.kind = FindingKind::kIdleNode;
  finding.nodes = empty.empty() ? asleep : empty;
  const bool lasting = empty.empty() ? asleep_for >= limits.sleeping_node_seconds
                                     : empty_for_long && state.job.elapsed.value_or(0) >= limits.empty_node_seconds;
  finding.severity = lasting && !staging && !state.job.id.empty() ? Severity::kWarning : Severity::kInfo;
  finding.summary =
      fmt::format("{}: {} of {} {} nothing while {} work{}", abridged_hosts(finding.nodes), finding.nodes.size(),
                  counted(state.nodes.size(), "node"), finding.nodes.size() == 1 ? "does" : "do",
                  abridged_hosts(working), working.size() == 1 ? "s" : "");
  finding.evidence =
      empty.empty()
          ? fmt::format("Every process there has slept for {}.", spoken_duration(asleep_for))
          : fmt::format("The job runs no program there{}.",
                        state.job.elapsed ? ", " + spoken_duration(*state.job.elapsed) + " after its start" : "");
  if (!empty.empty() && working.size() == 1) {
    finding.cause =
        "Everything runs on one node: a batch script runs only on the first, and only srun or an mpirun with enough "
        "ranks reaches the others.";
  }
  finding.remedy = fmt::format(
      "Start the program on all nodes (srun --nodes={} ..., or mpirun without -np), or ask for fewer: sbatch "
      "--nodes={}.",
      state.nodes.size(), working.size());
  findings.push_back(std::move(finding));
}

// These two are claims about the whole job, so they need every node's word.
void find_standstill(const JobState& state, const Thresholds& limits, Findings& findings) {
  Seconds inactive_for = 1e9;
  Seconds spinning_for = 1e9;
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
  finding.kind = FindingKind::kStalled;
  finding.remedy = fmt::format("See where it waits: {}", command_for(state, "stacks"));
  finding.action = RemedyAction::kStacks;
  if (has_work && inactive_for >= kLeastPause) {
    finding.severity = inactive_for >= limits.stall_seconds ? Severity::kWarning : Severity::kInfo;
    finding.summary =
        fmt::format("nothing in the job has computed or moved data for {}", spoken_duration(inactive_for));
    finding.evidence = "On every node it uses under 2% of a CPU, and reads and writes next to nothing.";
    if (stopped) {
      finding.cause = "Its processes are stopped by a signal (state T).";
      finding.remedy = state.job.id.empty() ? "Let them go on: run kill -CONT on them."
                                            : "Let them go on: scancel --full --signal=CONT " + state.job.id;
      finding.action = RemedyAction::kContinue;
    }
    findings.push_back(std::move(finding));
  } else if (ranks > 1 && spinning_for >= limits.spin_seconds) {
    finding.summary =
        fmt::format("all ranks have spun for {} with no I/O and no change in memory", spoken_duration(spinning_for));
    finding.evidence = "A long computation looks like this, and so does a deadlock, because MPI spins while it waits.";
    findings.push_back(std::move(finding));
  }
}

// One fault gives one finding.
void hide_consequences(Findings& findings) {
  const auto pressing = [&](FindingKind kind) {
    return std::any_of(findings.begin(), findings.end(),
                       [&](auto& other) { return other.kind == kind && other.severity > Severity::kInfo; });
  };
  const bool broken = pressing(FindingKind::kOomKill) || pressing(FindingKind::kRankExit);
  const bool killed = has_kind(findings, FindingKind::kOomKill);
  const bool blocked = has_kind(findings, FindingKind::kIoStall);
  const bool piled = has_kind(findings, FindingKind::kCorePileup) || has_kind(findings, FindingKind::kThreadPileup);
  const bool odd = has_kind(findings, FindingKind::kOddRank);
  const bool stuck = pressing(FindingKind::kOddRank);
  RankSet odd_ranks;
  for (const auto& finding : findings) odd_ranks |= finding.kind == FindingKind::kOddRank ? finding.ranks : RankSet();
  std::erase_if(findings, [&](const Finding& finding) {
    switch (finding.kind) {
      case FindingKind::kIdleCores:
      case FindingKind::kGpuIdle:
        return broken || odd;
      case FindingKind::kIdleNode:
        return broken || stuck;
      case FindingKind::kStalled:
        return broken || blocked || stuck;
      case FindingKind::kIoStall:
        return stuck && !finding.ranks.empty() && odd_ranks.contains(finding.ranks);
      case FindingKind::kOddRank:
        return piled && finding.variant == FindingVariant::kMerelySlow;
      case FindingKind::kRankExit:
        return killed && finding.variant == FindingVariant::kKilledForMemory;
      default:
        return false;
    }
  });
}

}  // namespace

std::string command_for(const JobState& state, std::string_view command) {
  return std::string(trim(fmt::format("jobtop {} {}", command, state.job.arguments())));
}

std::string log_of(const JobState& state) {
  const auto paths = state.log_paths();
  return paths.empty() ? "the job's output" : shell_quote(paths.back());
}

Findings check_job(const JobState& state, const Thresholds& limits) {
  if (!state.job.is_running()) return {};
  auto findings = merge_node_findings(state);
  for (const auto rule : {find_past_oom_kill, find_rank_exits, find_odd_ranks, find_idle_nodes, find_standstill}) {
    rule(state, limits, findings);
  }
  hide_consequences(findings);
  std::erase_if(findings, [&](const Finding& finding) { return limits.is_silenced(finding.kind); });
  sort_findings(findings);
  return findings;
}

}  // namespace jobtop
