// Some ranks compute while the others wait for them in MPI; or some threads, while the others wait at a barrier.

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"
#include "common/rules/waste.hpp"
#include "viewer/diagnosis/job_checks.hpp"
#include "viewer/model/rank_work.hpp"

namespace jobtop {
namespace {

// Rank 0 may prepare data for the others this many times as long as work may otherwise be uneven.
constexpr float kGraceFactorForRank0 = 10;
// An imbalance that is not seen for a moment has not ended.
constexpr Seconds kLongestLapse = 10;
// A node whose clock is below this share of the others' is slower.
constexpr float kSlowClock = 0.85F;

struct Unevenness {
  RankSet slow;
  std::vector<LaunchWork::Part> slow_parts;
  // Of the slow ranks, of the others, and of all.
  Percent slow_work = 0;
  Percent other_work = 0;
  Percent mean_work = 0;
  std::size_t others = 0;
  // Its ranks wait asleep or on their GPUs, and not in MPI.
  bool is_training = false;
};

// The most that chance lifts one of `ranks` above their mean, with a share estimated from `samples` for each.
Percent sampling_error(std::size_t ranks, std::uint32_t samples) {
  constexpr double kMargin = 1.2;
  return static_cast<Percent>(kMargin * 50 / std::sqrt(std::max(samples, 1U)) *
                              std::sqrt(2 * std::log(static_cast<double>(ranks))));
}

std::optional<Unevenness> find_unevenness(const LaunchWork& launch, Percent least_saving) {
  std::uint32_t samples = UINT32_MAX;
  bool has_gpus = false;
  bool has_collectives = false;
  RankSet underfed;
  RankSet held_up;
  for (const auto& [node, group] : launch.parts) {
    has_gpus = has_gpus || node->report->state.gpu_may_be_busy();
    has_collectives = has_collectives || is_collective_library(group->library);
    if (group->sample_count > 0) samples = std::min(samples, group->sample_count);
    underfed |= group->with_underfed_gpu;
    held_up |= group->with_waiting_gpu;
    // Without a sign that they talk to each other, a GPU at full power only has more to do.
    if (group->library != MpiLibrary::kNone) held_up |= group->with_full_gpu;
  }
  if (samples == UINT32_MAX && !has_collectives && underfed.empty()) return std::nullopt;
  const auto totals = launch.totals();
  const auto [count, sum, most] = totals;
  if (count < 2) return std::nullopt;
  Unevenness uneven{.mean_work = percent_of(sum, 100 * count)};
  const auto least = std::max(least_saving, sampling_error(count, samples));
  const auto lead = static_cast<Percent>(most) - uneven.mean_work;
  if (lead < least) return std::nullopt;

  std::size_t slow_sum = 0;
  launch.for_each_rank([&](const LaunchWork::Part& part, Rank rank, std::uint8_t work) {
    if (work == kUnknownWork || static_cast<Percent>(totals.most - work) > lead / 2) return;
    // One that naps between chores, as a manager does, neither waits in MPI nor holds up anybody.
    if (part.group->sleepers.contains(rank)) return;
    uneven.slow.insert(rank);
    slow_sum += work;
    if (uneven.slow_parts.empty() || uneven.slow_parts.back().node != part.node) uneven.slow_parts.push_back(part);
  });
  uneven.others = count - uneven.slow.size();
  uneven.slow_work = percent_of(slow_sum, 100 * uneven.slow.size());
  uneven.other_work = percent_of(sum - slow_sum, 100 * uneven.others);
  uneven.is_training = has_gpus || has_collectives;
  // What a sleeping rank waits for is known from few samples, so it must be much.
  constexpr Percent kMostOtherWork = 55;
  if (uneven.is_training && uneven.other_work > kMostOtherWork) return std::nullopt;
  // A rank's time says nothing of how much its GPU has to do: that must stand idle while the others' spin.
  if (has_gpus && (!underfed.contains(uneven.slow) || (held_up - uneven.slow).size() < uneven.others)) {
    return std::nullopt;
  }
  return uneven.slow_work - uneven.mean_work >= least ? std::optional(std::move(uneven)) : std::nullopt;
}

std::optional<std::uint32_t> clock_of(const LaunchWork::Part& part) {
  return part.group->inspected ? part.group->inspected->found.clock_mhz : std::nullopt;
}

// Whether they have more work, a slower node or a shared core.
void explain_unevenness(const JobState& state, const LaunchWork& launch, const Unevenness& uneven, Finding& finding) {
  RankSet sharing;
  RankSet on_slow_nodes;
  std::optional<std::uint32_t> other_clock;
  for (const auto& part : launch.parts) {
    sharing |= part.group->sharing_cores;
    if (part.group->ranks.intersects(uneven.slow)) {
      on_slow_nodes |= part.group->ranks;
    } else if (clock_of(part)) {
      other_clock = clock_of(part);
    }
  }
  const bool one = uneven.slow.size() == 1;
  const auto nodes = abridged_hosts(finding.nodes);
  const auto clock = clock_of(uneven.slow_parts.front());
  const auto compare =
      fmt::format("{} compares {} with the others.", command_for(state, "profile"), one ? "it" : "them");
  finding.remedy = "Share the work out evenly, with the program's load balancing or another decomposition. " + compare;
  if (uneven.is_training) {
    finding.remedy =
        "Give every rank as much to do in each step: batches of equal size, and no work that only some do. " + compare;
  }
  if (sharing.contains(uneven.slow) && 2 * (sharing - uneven.slow).size() < uneven.others) {
    finding.cause = fmt::format("{} a core with other work, and the rest do not.", one ? "It shares" : "Each shares");
    finding.remedy =
        fmt::format("Give each rank a core of its own.{}", advice_for(state.job.scheduler).count_whole_cores);
  } else if (on_slow_nodes != uneven.slow && uneven.is_training) {
    finding.cause =
        fmt::format("{} part of each step takes longer: other ranks on the same node wait too.", one ? "Its" : "Their");
  } else if (on_slow_nodes != uneven.slow) {
    finding.cause = fmt::format("{} more work: other ranks on the same node wait too.", one ? "It has" : "They have");
  } else if (clock && other_clock && static_cast<float>(*clock) < kSlowClock * static_cast<float>(*other_clock)) {
    finding.cause = fmt::format("{} is slower: its CPUs run at {} MHz, and the others' at {}.", finding.nodes.front(),
                                *clock, *other_clock);
    finding.remedy =
        fmt::format("Send this finding to your site's support. {}",
                    format_advice(advice_for(state.job.scheduler).avoid_nodes, compress_hosts(finding.nodes)));
  } else {
    finding.evidence += fmt::format(" No rank on {} waits, so it may be the node that is slow.", nodes);
    finding.remedy = compare;
  }
}

Finding describe_unevenness(const JobState& state, const LaunchWork& launch, const Unevenness& uneven) {
  Finding finding{.kind = kImbalance.id, .ranks = uneven.slow, .action = RemedyAction::kProfile};
  std::string where;
  for (const auto& [node, group] : uneven.slow_parts) {
    finding.nodes.push_back(node->name);
    for (const auto& process : node->report->state.processes) {
      if (process.leads_rank && process.launch_id == group->launch_id &&
          uneven.slow.contains(process.rank.value_or(0))) {
        finding.processes.push_back({node->name, process.id.pid});
      }
    }
    if (where.empty() && group->inspected && uneven.slow.contains(group->inspected->rank)) {
      where = mostly_in(group->inspected->found);
    }
  }
  const bool one = uneven.slow.size() == 1;
  finding.summary =
      fmt::format("{}: {} hold{} up {}, which wait{} {}{:.0f}% of the time", abridged_hosts(finding.nodes),
                  describe_ranks(uneven.slow), one ? "s" : "", counted(uneven.others, "other"),
                  uneven.others == 1 ? "s" : "", uneven.is_training ? "" : "in MPI ", 100 - uneven.other_work);
  for (const auto& group : uneven.is_training ? doing_of(state) : std::vector<DoingGroup>()) {
    if (!group.ranks.intersects(uneven.slow) || !uneven.slow.contains(group.ranks)) continue;
    finding.summary += "; " + group.sentence();
    break;
  }
  // The function that the CPU is in would be the interpreter's.
  if (uneven.is_training) where.clear();
  finding.evidence =
      fmt::format("{} {:.0f}% of the time{}; the mean is {:.0f}%. With even work the job could run {}.",
                  uneven.is_training ? (one ? "It works, or waits for its data," : "They work, or wait for their data,")
                  : one              ? "It works"
                                     : "They work",
                  uneven.slow_work, where, uneven.mean_work, describe_gain(uneven.slow_work - uneven.mean_work));
  explain_unevenness(state, launch, uneven, finding);
  return finding;
}

// Rank 0, or the first rank of each node.
bool are_leaders(const LaunchWork& launch, const RankSet& ranks) {
  RankSet firsts;
  for (const auto& part : launch.parts) {
    if (part.group->ranks.size() > 1) firsts.insert(part.group->ranks.ranges().front().first);
  }
  return ranks == RankSet{0} || ranks == firsts;
}

// Preparing data and evaluating may write to the log too.
bool logs_training_steps(const JobState& state) {
  const auto* log = latest_log(state);
  if (log == nullptr || log->idle_seconds >= kSteadySeconds) return false;
  const auto line = lower_case(log->last_line);
  return contains_any(line, {"step", "loss", "iter"}) && !contains_any(line, {"eval", "val", "test"});
}

class RankImbalanceCheck {
 public:
  void operator()(const JobState& state, const Thresholds& limits, Findings& findings);

 private:
  struct Span {
    Seconds first = 0;
    Seconds last = 0;
    RankSet slow;
  };
  // By launch id.
  std::map<std::uint32_t, Span> seen_;
};

void RankImbalanceCheck::operator()(const JobState& state, const Thresholds& limits, Findings& findings) {
  std::erase_if(seen_,
                [&](const auto& entry) { return state.time - entry.second.last > kLongestLapse + state.interval; });
  for (const auto& entry : work_by_launch(state)) {
    const auto launch_id = entry.first;
    const auto& launch = entry.second;
    const auto uneven =
        find_unevenness(launch, limits[kImbalancePercent] * (seen_.contains(launch_id) ? kHysteresis : 1));
    if (!uneven) continue;
    auto& span = seen_.try_emplace(launch_id, Span{state.time}).first->second;
    // Chance makes now one rank look slow and now another.
    if (uneven->is_training &&
        (state.time - span.last > 2 * state.interval + 1 || !span.slow.intersects(uneven->slow))) {
      span.first = state.time;
    }
    span.last = state.time;
    span.slow = uneven->slow;
    const bool may_be_preparing = are_leaders(launch, uneven->slow) && uneven->other_work < kNoWork;
    auto& finding = findings.emplace_back(describe_unevenness(state, launch, *uneven));
    RankSet moving;
    for (const auto& part : uneven->slow_parts) moving |= part.group->moving_data;
    if (moving.contains(uneven->slow)) {
      span.first = state.time;
      finding.cause = "The others wait for files to be read or written, as at a checkpoint.";
      finding.remedy =
          "If that takes much of the run, do it less often, or let every rank do its part (MPI-IO, parallel HDF5).";
      continue;
    }
    if (span.last - span.first >= limits[kWasteSeconds] * (may_be_preparing ? kGraceFactorForRank0 : 1)) {
      finding.severity = Severity::kWarning;
    }
    // Where the others do nothing at all, it may be a serial phase.
    const bool is_old = std::all_of(launch.parts.begin(), launch.parts.end(), [&](auto& part) {
      return part.node->report->summary.work_age >= limits[kWasteSeconds];
    });
    // In training only rank 0 has such phases.
    const bool takes_steps = uneven->is_training && (!uneven->slow.contains(0) || logs_training_steps(state));
    if (is_old && (uneven->other_work >= kNoWork || takes_steps)) {
      if (span.last - span.first >= kSteadySeconds) finding.severity = Severity::kWarning;
      finding.is_unsettled = finding.severity == Severity::kInfo;
    }
  }
}

}  // namespace

const JobCheck kImbalanceCheck = RankImbalanceCheck();

}  // namespace jobtop
