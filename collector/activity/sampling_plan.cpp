#include "collector/activity/sampling_plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace jobtop {

SamplingPlan plan_sampling(std::size_t threads, std::size_t cpus, Bytes page, Seconds interval) {
  constexpr Bytes kLeastBudget = 1024 * kKiB;
  constexpr Bytes kUsualRing = 16 * kKiB;
  constexpr Bytes kLargestRing = 64 * kKiB;
  constexpr std::size_t kMostEvents = 512;
  constexpr Seconds kLeastPeriod = 1.0 / 97;
  // Enough to reach from a function of the C library to its caller.
  constexpr std::size_t kSampledStackBytes = 256;
  // Each event takes a page beside its ring, which is at least another.
  const auto budget = std::max<Bytes>(kLeastBudget, cpus * (page + std::max(page, kUsualRing)));
  const auto count = std::max<std::size_t>(1, std::min({threads, kMostEvents, budget / (2 * page)}));
  SamplingPlan plan{
      std::min(count, threads),
      {.stack_bytes = kSampledStackBytes, .ring_bytes = std::min(kLargestRing, std::bit_floor(budget / count - page))}};
  plan.options.period =
      std::max(kLeastPeriod, 1.03 * interval / static_cast<double>(PerfEvent::capacity(plan.options)));
  return plan;
}

Seconds period_for(const ThreadState& thread, Seconds period) {
  // More often would take a real part of the thread's time.
  constexpr Seconds kShortestPeriod = 250e-6;
  const auto share = thread.demand() > 0 ? std::max(thread.cpu_percent.value_or(0), 0.1F) / thread.demand() : 1;
  // In steps, so that noise does not have the event opened anew at every sample.
  return std::max(kShortestPeriod, period * std::exp2(std::ceil(std::log2(share))));
}

}  // namespace jobtop
