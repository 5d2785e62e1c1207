// odd-rank and rank-exit: a rank differs from its peers, which are the ranks of the same launch on any node.
#include <fmt/format.h>

#include <algorithm>

#include "common/rules/job_rules.hpp"

namespace jobtop {
namespace {

constexpr Seconds kLeastQuietTime = 2.5;
// Below this a rank only polls.
constexpr Percent kPollingCpu = 5;

// Samples do not fall exactly on a threshold.
bool has_lasted(const QuietRank& rank, float seconds) { return rank.duration >= seconds * 0.95; }

struct Launch {
  RankSet ranks;
  RankSet busy;
  std::vector<std::pair<const Node*, const QuietRank*>> quiet;
  std::map<IdleState, std::size_t> quiet_counts;
  std::size_t quiet_count = 0;
};

std::map<std::uint32_t, Launch> launches_of(const JobState& state) {
  std::map<std::uint32_t, Launch> launches;
  for (const auto& node : state.nodes) {
    if (!node.is_live()) continue;
    for (const auto& group : node.report->summary.groups) {
      auto& launch = launches[group.launch_id];
      launch.ranks |= group.ranks;
      launch.busy |= group.busy;
      for (const auto& quiet : group.quiet) {
        launch.quiet.emplace_back(&node, &quiet);
        launch.quiet_counts[quiet.how] += quiet.alike.size();
        launch.quiet_count += quiet.alike.size();
      }
    }
  }
  return launches;
}

// Nothing if the rank is no exception among its peers.
std::optional<Severity> oddness(const Launch& launch, const QuietRank& rank, const Thresholds& limits) {
  const auto size = launch.ranks.size();
  const auto not_busy = size - launch.busy.size();
  const auto after = [&](float seconds) { return has_lasted(rank, seconds) ? Severity::kWarning : Severity::kInfo; };
  if (size < 2 || rank.duration < kLeastQuietTime) return std::nullopt;
  if (rank.how >= IdleState::kInKernel) {
    // Peers may have gone to sleep waiting for it.
    if (launch.quiet_counts.at(rank.how) > size / 2 || (launch.busy.empty() && not_busy > launch.quiet_count)) {
      return std::nullopt;
    }
    return rank.how == IdleState::kTraced ? Severity::kInfo : after(limits.odd_rank_seconds);
  }
  if (not_busy > std::max<std::size_t>(1, size / 4)) return std::nullopt;
  // Rank 0 often hands out work, or prepares it while the others wait.
  const bool led_by_rank_0 = launch.busy == RankSet{0} && !rank.uses_mpi;
  if (rank.how == IdleState::kSlow) {
    if (!has_lasted(rank, limits.odd_rank_seconds)) return std::nullopt;
    if (rank.rank == 0 || launch.busy == RankSet{0}) return Severity::kInfo;
    // One that only wakes to look for something is stuck, not slow.
    return after(rank.uses_mpi && rank.cpu_percent < kPollingCpu ? limits.odd_rank_seconds : limits.slow_rank_seconds);
  }
  const bool by_design = led_by_rank_0 || (rank.rank == 0 && rank.how == IdleState::kInTimedSleep);
  return after(by_design ? limits.slow_rank_seconds : limits.odd_rank_seconds);
}

void describe_oddness(const JobState& state, const Launch& launch, const QuietRank& rank, Finding& finding) {
  constexpr std::array kWays{"far slower than the others",      "asleep",  "asleep",
                             "blocked in the kernel (state D)", "stopped", "held by a debugger"};
  const auto busy = launch.busy.size();
  finding.summary = fmt::format(
      "{}: {} {} been {} for {}{}", finding.nodes.front(), describe_ranks(finding.ranks),
      finding.ranks.size() == 1 ? "has" : "have",
      rank.how == IdleState::kSlow && rank.cpu_percent < kPollingCpu ? "idle"
                                                                     : kWays.at(static_cast<std::size_t>(rank.how)),
      spoken_duration(rank.duration),
      busy == 0 ? "" : fmt::format(" while {} run{}", counted(busy, "other"), busy == 1 ? "s" : ""));
  finding.evidence = fmt::format(
      "Rank {} uses {:.0f}% of a CPU{}.{}", rank.rank, rank.cpu_percent,
      rank.wchan.empty() ? "" : " and sits in " + rank.wchan,
      rank.uses_mpi && busy > 0 ? " MPI spins while it waits, so the others look busy even if they only wait for it."
                                : "");
  finding.remedy = fmt::format("See where every rank is with {}; then {} --rank {}", command_for(state, "stacks"),
                               command_for(state, "gdb"), rank.rank);
  finding.action = rank.how == IdleState::kStopped ? RemedyAction::kContinue : RemedyAction::kStacks;
  if (rank.how == IdleState::kStopped) {
    finding.cause = "A signal such as SIGSTOP stopped it, or a debugger left it so.";
    finding.remedy = fmt::format("Run kill -CONT {} on {}. {}", rank.pid, finding.nodes.front(), finding.remedy);
  } else if (rank.wchan.find("pipe") != std::string::npos) {
    finding.cause = "It waits on a pipe, such as its standard input, that nobody serves.";
  }
  if (rank.how == IdleState::kSlow) finding.variant = FindingVariant::kMerelySlow;
}

}  // namespace

std::string describe_fate(const RankExit& exit) {
  if (exit.with_oom_kill) return "was killed by the kernel for memory";
  if (exit.signal) return "was killed by " + signal_name(*exit.signal);
  return exit.exit_code ? fmt::format("exited with status {}", *exit.exit_code) : "has gone";
}

QuietClass quiet_class_of(const QuietRank& rank, const Thresholds& limits) {
  return {rank.how,
          {rank.rank == 0, rank.uses_mpi, rank.cpu_percent < kPollingCpu, rank.duration >= kLeastQuietTime,
           has_lasted(rank, limits.odd_rank_seconds), has_lasted(rank, limits.slow_rank_seconds)}};
}

void find_odd_ranks(const JobState& state, const Thresholds& limits, Findings& findings) {
  for (const auto& entry : launches_of(state)) {
    const auto& launch = entry.second;
    Finding finding;
    finding.kind = FindingKind::kOddRank;
    const QuietRank* speaker = nullptr;
    for (const auto& [node, rank] : launch.quiet) {
      const auto severity = oddness(launch, *rank, limits);
      if (!severity || *severity < finding.severity) continue;
      if (speaker == nullptr || *severity > finding.severity) {
        finding = {.kind = FindingKind::kOddRank, .severity = *severity};
        speaker = rank;
      }
      if (finding.nodes.empty() || finding.nodes.back() != node->name) finding.nodes.push_back(node->name);
      finding.ranks |= rank->alike;
      finding.processes.push_back({node->name, rank->pid});
      for (const auto& process : node->report->state.processes) {
        if (process.leads_rank && process.launch_id == entry.first && process.rank != rank->rank &&
            rank->alike.contains(process.rank.value_or(0))) {
          finding.processes.push_back({node->name, process.id.pid});
        }
      }
    }
    if (speaker == nullptr) continue;
    describe_oddness(state, launch, *speaker, finding);
    findings.push_back(std::move(finding));
  }
}

void find_rank_exits(const JobState& state, const Thresholds& limits, Findings& findings) {
  // At a normal end, ranks leave within moments of each other.
  constexpr Seconds kGrace = 3;
  if (std::all_of(state.nodes.begin(), state.nodes.end(), [](const Node& node) { return node.exits.empty(); })) return;
  for (const auto& [launch_id, launch] : launches_of(state)) {
    Finding finding;
    const RankExit* first = nullptr;
    const Node* first_node = nullptr;
    for (const auto& node : state.nodes) {
      for (const auto& exit : node.exits) {
        if (exit.launch_id != launch_id || exit.during_termination || launch.ranks.contains(exit.rank)) continue;
        if (first == nullptr ||
            std::pair(!exit.is_abnormal(), exit.time) < std::pair(!first->is_abnormal(), first->time)) {
          first = &exit;
          first_node = &node;
        }
        if (finding.nodes.empty() || finding.nodes.back() != node.name) finding.nodes.push_back(node.name);
        finding.ranks.insert(exit.rank);
      }
    }
    if (first == nullptr) continue;
    const auto ago = state.time - first->time;
    if (!first->is_abnormal() && ago < kGrace) continue;
    // The tasks of a farm finish one by one, but an MPI rank that leaves early strands the others.
    const bool strands = first->uses_mpi && finding.ranks.size() <= launch.ranks.size() && launch.ranks != RankSet{0} &&
                         ago >= limits.odd_rank_seconds;
    finding.kind = FindingKind::kRankExit;
    finding.severity = first->is_abnormal() ? Severity::kCritical : strands ? Severity::kWarning : Severity::kInfo;
    finding.summary =
        fmt::format("{}: rank {} ({}) {} {} ago, while {} remain{}", first_node->name, first->rank, first->name,
                    first->exit_code || first->is_abnormal() ? describe_fate(*first) : "went", spoken_duration(ago),
                    counted(launch.ranks.size(), "rank"), launch.ranks.size() == 1 ? "s" : "");
    finding.evidence =
        fmt::format("Gone: {}. Still there: {}.{}", describe_ranks(finding.ranks), describe_ranks(launch.ranks),
                    first->exit_code || first->signal ? "" : " This kernel does not tell how a process ended.");
    if (first->is_abnormal()) finding.cause = fmt::format("Rank {} {}.", first->rank, describe_fate(*first));
    finding.remedy = fmt::format(
        "Read its last words in {}. If the others wait for it, cancel the job; srun --kill-on-bad-exit=1 does so by "
        "itself.",
        log_of(state));
    finding.action = RemedyAction::kLog;
    if (first->with_oom_kill) finding.variant = FindingVariant::kKilledForMemory;
    findings.push_back(std::move(finding));
  }
}

}  // namespace jobtop
