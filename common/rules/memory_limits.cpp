#include "common/rules/memory_limits.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

namespace jobtop {

std::string memory_request(double needed_bytes) {
  constexpr double kMargin = 1.25;
  constexpr double kMegabyteStep = 100;
  constexpr double kMostMegabytes = 4000;
  const auto megabytes = needed_bytes * kMargin / kMiB;
  if (megabytes >= kMostMegabytes) return fmt::format("{:.0f}G", std::ceil(megabytes / kKiB));
  return fmt::format("{:.0f}M", std::max(1.0, std::ceil(megabytes / kMegabyteStep)) * kMegabyteStep);
}

std::string ask_for_more(const SchedulerAdvice& advice, const MemoryLimit& limit, double needed_bytes) {
  const auto request = memory_request(needed_bytes);
  if (limit.scope == LimitScope::kStep) return word(advice.more_step_memory, limit.step, request);
  if (limit.scope == LimitScope::kJob) return word(advice.more_memory, request);
  if (limit.scope == LimitScope::kCgroup) return fmt::format("Have the cgroup's limit raised to {}.", request);
  return std::string(advice.more_nodes_for_memory);
}

}  // namespace jobtop
