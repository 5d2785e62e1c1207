#include "common/rules/memory_forecast.hpp"

#include <fmt/format.h>

#include "common/base/strings.hpp"
#include "common/rules/memory_limits.hpp"

namespace jobtop {

HeapRemedy smaller_heaps(const RuleInput& input, const Processes& machines) {
  // A JVM needs this much beside its heap, and a fifth of the whole if that is more.
  constexpr Bytes kLeastBesideHeap = 150 * kMiB;
  constexpr Bytes kStep = 50 * kMiB;
  const auto limit = input.node.memory.tightest_limit.value_or(MemoryLimit());
  Bytes others = limit.used_bytes;
  Bytes heaps = 0;
  for (const auto* machine : machines) {
    others = saturating_sub(others, machine->rss_bytes.value_or(0));
    heaps += heap_limit(*machine).value_or(0) + kLeastBesideHeap;
  }
  const auto each = saturating_sub(limit.limit_bytes, others) / machines.size();
  const auto heap = saturating_sub(each, std::max(kLeastBesideHeap, each / 5)) / kStep * kStep;
  const MemoryNeed need{limit, others + heaps};
  if (heap == 0) return {"", need};
  const auto& first = *machines.front();
  const bool has_start = first.heap ? first.heap->has_stated_start : contains(first.program->command, " -Xms");
  return {fmt::format("Start java with -Xmx{}m{}. Does it need so large a heap?", heap / kMiB,
                      has_start ? ", and without -Xms and -Xmn" : ""),
          need};
}

std::optional<MemoryForecast> forecast_memory(const RuleInput& input) {
  constexpr Seconds kHorizonWithoutTimeLimit = 86400;
  // A climb is trusted to last this many times as long as it has been seen to.
  constexpr double kMostExtrapolation = 200;
  // Of the setting; a climb this short is mentioned.
  constexpr double kEarlyShare = 0.45;
  constexpr Percent kMostlyUsed = 50;
  const auto& node = input.node;
  const auto growth = input.history.memory.steady_growth(node, input.limits[kGrowthSeconds] * kEarlyShare);
  if (!growth || !node.memory.tightest_limit) return std::nullopt;
  const auto& limit = *node.memory.tightest_limit;
  const auto until_full = static_cast<double>(limit.headroom()) / growth->bytes_per_second;
  const auto time_left = input.facts.time_left;
  if (until_full >= time_left.value_or(kHorizonWithoutTimeLimit)) return std::nullopt;

  Processes growers;
  for (const auto& grower : growth->growers) {
    if (const auto* process = node.find(grower.pid)) growers.push_back(process);
  }
  // A heap fills with garbage up to its limit, and then stops.
  std::optional<Bytes> to_come = growers.empty() ? std::nullopt : std::optional<Bytes>(0);
  for (const auto* grower : growers) {
    const auto more = grower->heap_to_come();
    to_come = to_come && more ? std::optional(*to_come + *more) : std::nullopt;
  }
  if (to_come && *to_come < limit.headroom()) return std::nullopt;
  const auto ranks = rank_activities(node).size();
  // A buffer that is being filled looks the same, and mostly stops well short of the limit.
  const bool grows_alone = !growers.empty() && growers.front()->rank && 2 * growers.size() <= ranks;
  const bool is_suspect = limit.used_percent() >= kMostlyUsed || grows_alone;
  MemoryForecast forecast{*growth, growers, until_full,
                          is_suspect && growth->span >= std::max(input.limits[kGrowthSeconds] * kDurationTolerance,
                                                                 until_full / kMostExtrapolation)};
  if (to_come) {
    forecast.cause = "A JVM lets garbage fill its heap up to -Xmx, and that is more than is left.";
    const auto heaps = smaller_heaps(input, growers);
    std::tie(forecast.remedy, forecast.need) = std::tie(heaps.text, heaps.need);
    return forecast;
  }
  if (growth->shared_bytes_per_second > growth->bytes_per_second / 2) {
    forecast.cause = "The growth is in shared memory or tmpfs (/dev/shm, perhaps /tmp).";
    forecast.remedy = "Look for files that pile up (du -sh /dev/shm/*), and delete them or write them to disk.";
  } else if (growers.empty()) {
    forecast.cause = "No process's RSS shows it, so it is kernel memory, such as page tables or socket buffers.";
    forecast.remedy = "Look for mappings, pipes or sockets that are never closed.";
  } else {
    if (growers.size() < ranks) {
      forecast.cause = fmt::format("Only {} grow{}, which points to a leak.", name_processes(growers),
                                   is_plural(growers) ? "" : "s");
    }
    forecast.remedy =
        fmt::format("Look for a leak in {}, with {}.", growers.front()->name,
                    growers.front()->heap ? "-XX:NativeMemoryTracking=summary, since it is outside the heap"
                                          : leak_tool(growers.front()->language));
  }
  const auto to_grow = growth->bytes_per_second * time_left.value_or(kEndless);
  if (forecast.is_trusted) {
    forecast.need = {limit, limit.used_bytes + static_cast<Bytes>(std::min<double>(to_grow, 1e18)),
                     time_left ? NeedBasis::kForecast : NeedBasis::kEndless};
  }
  return forecast;
}

}  // namespace jobtop
