#include "collector/sampling/memory_peak.hpp"

#include <algorithm>
#include <utility>

namespace jobtop {

// Living processes remember their own peaks. A cgroup remembers those of the dead too, but with the page cache. So its
// figure counts only where the processes and today's cache do not account for it.
void PeakMeter::measure(const std::optional<CgroupCharge>& charge, const OwnLoad& own, NodeState& node) {
  // The kernel charges in batches, and jobtop's own step comes and goes.
  constexpr Bytes kLeastUnexplained = 24 * kMiB;
  constexpr Bytes kUnexplainedFraction = 20;
  auto& memory = node.memory;
  if (!memory.used_bytes) return;
  auto need = *memory.used_bytes;
  for (const auto& process : node.processes) {
    if (process.rss_bytes) need += saturating_sub(process.peak_rss_bytes.value_or(0), *process.rss_bytes);
  }
  // They need not have peaked together.
  need = std::max(*memory.used_bytes, std::min(need, charge ? charge->peak : memory.limit_bytes.value_or(need)));
  auto source = charge ? PeakSource::kCgroup : PeakSource::kProcesses;
  if (charge) {
    const auto droppable = saturating_sub(charge->now, *memory.used_bytes);
    const auto earlier = std::exchange(droppable_, droppable);
    // What jobtop holds now is part of `droppable`, but it may have held more.
    const auto own_gone =
        saturating_sub(std::max(std::exchange(own_peak_, own.job_peak_bytes), own.job_peak_bytes), own.job_bytes);
    const auto unexplained = saturating_sub(charge->peak, need + droppable + own_gone);
    if (charge->peak > std::exchange(kernel_peak_, charge->peak) &&
        unexplained > std::max(kLeastUnexplained, charge->peak / kUnexplainedFraction)) {
      // Only of a peak between two samples is it known how much was cache.
      need = saturating_sub(charge->peak, std::max(std::min(earlier.value_or(0), droppable), own.job_bytes + own_gone));
      source = PeakSource::kCgroupWithCache;
    }
  }
  if (need > peak_) std::tie(peak_, source_) = std::pair(need, source);
  memory.peak_bytes = peak_;
  memory.peak_source = source_;
}

}  // namespace jobtop
