// A rank has gone while its peers remain.

#include <fmt/format.h>
#include <algorithm>

#include "viewer/diagnosis/job_checks.hpp"
#include "viewer/diagnosis/launches.hpp"

namespace jobtop {
namespace {

void find_rank_exits(const JobState& state, const Thresholds& limits, Findings& findings) {
  // At a normal end, ranks leave within moments of each other.
  constexpr Seconds kGrace = 3;
  if (std::all_of(state.nodes.begin(), state.nodes.end(), [](const Node& node) { return node.exits.empty(); })) return;
  for (const auto& [launch_id, launch] : launches_of(state)) {
    Finding finding;
    std::optional<RankExit> first;
    const Node* first_node = nullptr;
    for (const auto& node : state.nodes) {
      for (auto exit : node.exits) {
        exit.with_oom_kill = exit.with_oom_kill && was_short_of_memory(node);
        if (exit.launch_id != launch_id || exit.during_termination || launch.ranks.contains(exit.rank)) continue;
        if (!first || std::pair(!exit.is_abnormal(), exit.time) < std::pair(!first->is_abnormal(), first->time)) {
          first = exit;
          first_node = &node;
        }
        if (finding.nodes.empty() || finding.nodes.back() != node.name) finding.nodes.push_back(node.name);
        finding.ranks.insert(exit.rank);
      }
    }
    if (!first) continue;
    const auto ago = state.time - first->time;
    if (!first->is_abnormal() && ago < kGrace) continue;
    // The tasks of a farm finish one by one, but an MPI rank that leaves early strands the others.
    const bool strands = first->uses_mpi && finding.ranks.size() <= launch.ranks.size() && launch.ranks != RankSet{0} &&
                         ago >= limits[kOddRankSeconds];
    finding.kind = kRankExit.id;
    finding.severity = first->is_abnormal() ? Severity::kCritical : strands ? Severity::kWarning : Severity::kInfo;
    finding.summary =
        fmt::format("{}: rank {} ({}) {} {} ago, while {} remain{}", first_node->name, first->rank, first->name,
                    first->exit_code || first->is_abnormal() ? describe_fate(*first) : "went", spoken_duration(ago),
                    counted(launch.ranks.size(), "rank"), launch.ranks.size() == 1 ? "s" : "");
    finding.evidence =
        fmt::format("Gone: {}. Still there: {}.{}", describe_ranks(finding.ranks), describe_ranks(launch.ranks),
                    first->exit_code || first->signal ? "" : " This kernel does not tell how a process ended.");
    finding.remedy = fmt::format("Read its last words in {}. If the others wait for it, {}.", log_of(state),
                                 advice_for(state.job.scheduler).end_at_first_failure);
    finding.action = RemedyAction::kLog;
    if (first->with_oom_kill) finding.variant = FindingVariant::kKilledForMemory;
    findings.push_back(std::move(finding));
  }
}

}  // namespace

const JobCheck kRankExitCheck = find_rank_exits;

}  // namespace jobtop
