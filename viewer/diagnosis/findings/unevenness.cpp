#include "viewer/diagnosis/findings/unevenness.hpp"

#include <algorithm>
#include <cmath>

namespace jobtop {
namespace {

// A node whose clock is below this share of the others' is slower.
constexpr float kSlowClock = 0.85F;

// The most that chance lifts one of `ranks` above their mean, with a share estimated from `samples` for each.
Percent sampling_error(std::size_t ranks, std::uint32_t samples) {
  constexpr double kMargin = 1.2;
  return static_cast<Percent>(kMargin * 50 / std::sqrt(std::max(samples, 1U)) *
                              std::sqrt(2 * std::log(static_cast<double>(ranks))));
}

std::optional<std::uint32_t> clock_of(const LaunchWork::Part& part) {
  return part.group->inspected ? part.group->inspected->found.clock_mhz : std::nullopt;
}

void find_reason(const LaunchWork& launch, Unevenness& uneven) {
  RankSet sharing;
  RankSet moving;
  RankSet on_slow_nodes;
  for (const auto& part : launch.parts) {
    sharing |= part.group->sharing_cores;
    moving |= part.group->moving_data;
    if (part.group->ranks.intersects(uneven.slow)) {
      on_slow_nodes |= part.group->ranks;
    } else if (clock_of(part)) {
      uneven.other_clock_mhz = clock_of(part);
    }
  }
  uneven.clock_mhz = clock_of(uneven.slow_parts.front());
  if (moving.contains(uneven.slow)) {
    uneven.reason = SlowReason::kMovingData;
  } else if (sharing.contains(uneven.slow) && 2 * (sharing - uneven.slow).size() < uneven.others) {
    uneven.reason = SlowReason::kSharedCore;
  } else if (on_slow_nodes != uneven.slow) {
    uneven.reason = SlowReason::kMoreWork;
  } else if (uneven.clock_mhz && uneven.other_clock_mhz &&
             static_cast<float>(*uneven.clock_mhz) < kSlowClock * static_cast<float>(*uneven.other_clock_mhz)) {
    uneven.reason = SlowReason::kSlowClock;
  }
}

}  // namespace

std::optional<Unevenness> measure_unevenness(const LaunchWork& launch, Percent least_saving) {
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
  if (uneven.slow_parts.empty() || uneven.slow_work - uneven.mean_work < least) return std::nullopt;
  find_reason(launch, uneven);
  return uneven;
}

}  // namespace jobtop
