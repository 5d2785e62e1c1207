// Ranks that all wait for each other in gloo or NCCL, asleep or with their GPUs spinning.

#include <fmt/format.h>

#include "common/base/strings.hpp"
#include "common/rules/waste.hpp"
#include "viewer/diagnosis/findings/stalls.hpp"
#include "viewer/model/rank_work.hpp"

namespace jobtop {
namespace {

// jobtop itself never asks NCCL's RAS port, since a query has crashed jobs. PyTorch reads the first
// variable from 2.8 on, and the second before that.
constexpr std::string_view kNcclAdvice =
    "Before you cancel it, ncclras on a node (NCCL 2.24 and later) names a rank that lags, though it has crashed jobs. "
    "Next time, export TORCH_FR_BUFFER_SIZE=2000 TORCH_NCCL_TRACE_BUFFER_SIZE=2000 TORCH_NCCL_DUMP_ON_TIMEOUT=1 "
    "records each rank's last collectives.";

bool moves_much_over_links(const Node& node) {
  const auto& links = node.report->state.links;
  return std::any_of(links.begin(), links.end(),
                     [](auto& link) { return link.sent_bytes_per_second > static_cast<float>(kMiB); });
}

// The fewest come first, since they have left the others' path.
void say_where_ranks_are(const JobState& state, Finding& finding) {
  constexpr std::size_t kMostPlaces = 3;
  auto groups = doing_of(state);
  std::erase_if(groups, [](const DoingGroup& group) { return group.ranks.empty(); });
  const auto order = [](const DoingGroup& group) {
    return std::pair(group.ranks.size(),
                     !contains(group.place.inside, "recv") && !contains(group.place.inside, "send"));
  };
  std::stable_sort(groups.begin(), groups.end(), [&](auto& a, auto& b) { return order(a) < order(b); });
  groups.resize(std::min(groups.size(), kMostPlaces));
  for (const auto& group : groups) finding.summary += (&group == &groups.front() ? ": " : "; ") + group.sentence();
  if (!groups.empty()) {
    std::tie(finding.ranks, finding.processes) = std::tie(groups.front().ranks, groups.front().processes);
  }
}

struct SleepingRanks {
  Seconds duration = 0;
  bool is_sure = false;
};

std::optional<SleepingRanks> measure_sleeping_ranks(const LaunchWork& launch, const Thresholds& limits) {
  Seconds duration = kEndless;
  for (const auto& [node, group] : launch.parts) {
    const auto& summary = node->report->summary;
    // gloo's own threads may be passing a large tensor.
    duration = std::min(duration, summary.inactive_for > 0 && !moves_much_over_links(*node) ? group->parked_for : 0);
  }
  if (launch.rank_count < 2 || duration < kLeastPause) return std::nullopt;
  return SleepingRanks{duration, duration >= limits[kOddRankSeconds] * kDurationTolerance};
}

Finding describe_sleeping_ranks(const JobState& state, SleepingRanks ranks) {
  const auto [duration, is_sure] = ranks;
  auto finding = stall_of_job(state);
  finding.severity = is_sure ? Severity::kWarning : Severity::kInfo;
  finding.variant = FindingVariant::kHang;
  finding.is_unsettled = !is_sure;
  finding.figures = {{"still_seconds", duration}};
  finding.summary = "the ranks wait for each other";
  finding.evidence = fmt::format("Every rank has slept in torch.distributed for {}, and nothing moves between them.",
                                 spoken_duration(duration));
  finding.remedy =
      fmt::format("{} shows where each rank waits, and TORCH_DISTRIBUTED_DEBUG=DETAIL checks each collective.",
                  command_for(state, "stacks"));
  say_where_ranks_are(state, finding);
  return finding;
}

struct SpinningGpus {
  std::size_t count = 0;
  Seconds seen_for = 0;
  // Of the log, if there is one.
  std::optional<Seconds> silence;
  std::optional<float> most_watts;
  bool has_nccl = false;
  bool is_sure = false;
  bool is_unsettled = false;
};

std::optional<SpinningGpus> measure_spinning_gpus(const JobState& state, const Thresholds& limits) {
  // A single GPU may be running one long and small kernel.
  constexpr float kGraceFactorForOneGpu = 10;
  Seconds seen_for = kEndless;
  std::size_t count = 0;
  std::optional<float> watts;
  bool has_nccl = false;
  for (const auto& node : state.nodes) {
    const auto& summary = node.report->summary;
    if (moves_much_over_links(node)) return std::nullopt;
    if (summary.inactive_for > 0) continue;
    seen_for = std::min(seen_for, summary.gpus_spin_for);
    for (const auto& group : summary.groups) has_nccl = has_nccl || group.library == MpiLibrary::kNccl;
    for (const auto& gpu : node.report->state.gpus) {
      if (!gpu.may_be_busy()) continue;
      ++count;
      watts = std::max(watts, gpu.power_watts);
    }
  }
  const auto* log = latest_log(state);
  const auto silence = log != nullptr ? log->idle_seconds : seen_for;
  if (count == 0 || seen_for < kLeastPause || silence < kLeastPause) return std::nullopt;
  const bool is_long = silence >= limits[kStallSeconds] * (count == 1 ? kGraceFactorForOneGpu : 1);
  const bool is_sure = is_long && seen_for >= std::min<Seconds>(kSteadySeconds, limits[kStallSeconds]);
  return SpinningGpus{.count = count,
                      .seen_for = seen_for,
                      .silence = log != nullptr ? std::optional(silence) : std::nullopt,
                      .most_watts = watts,
                      .has_nccl = has_nccl,
                      .is_sure = is_sure,
                      .is_unsettled = is_long && !is_sure};
}

Finding describe_spinning_gpus(const JobState& state, const SpinningGpus& gpus) {
  auto finding = stall_of_job(state);
  finding.severity = gpus.is_sure ? Severity::kWarning : Severity::kInfo;
  finding.variant = FindingVariant::kHang;
  finding.is_unsettled = gpus.is_unsettled;
  finding.figures = {{"gpus", gpus.count}, {"spinning_seconds", gpus.seen_for}, {"most_watts", gpus.most_watts}};
  finding.summary = gpus.count == 1 ? "its GPU spins and does no work"
                                    : fmt::format("all {} busy GPUs spin and do no work", gpus.count);
  finding.evidence =
      fmt::format("For {} the load is full, with no use of GPU memory and at most {} W, and no process computes{}.",
                  spoken_duration(gpus.seen_for), whole_number(gpus.most_watts),
                  gpus.silence ? fmt::format("; the log has been quiet for {}", spoken_duration(*gpus.silence)) : "");
  finding.remedy = fmt::format("{} shows where each rank waits.{}{}", command_for(state, "stacks"),
                               gpus.has_nccl ? " " : "", gpus.has_nccl ? kNcclAdvice : "");
  say_where_ranks_are(state, finding);
  return finding;
}

}  // namespace

std::optional<Finding> find_training_hang(const JobState& state, const Thresholds& limits) {
  for (const auto& entry : work_by_launch(state)) {
    if (const auto ranks = measure_sleeping_ranks(entry.second, limits)) return describe_sleeping_ranks(state, *ranks);
  }
  const auto gpus = measure_spinning_gpus(state, limits);
  return gpus ? std::optional(describe_spinning_gpus(state, *gpus)) : std::nullopt;
}

}  // namespace jobtop
