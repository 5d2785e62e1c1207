#include "common/rules/memory_limits.hpp"
#include "common/base/strings.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

namespace jobtop {

Bytes memory_to_request(double needed_bytes) {
  constexpr double kMargin = 1.25;
  constexpr double kMostInMegabytes = 4000 * kMiB;
  const auto wanted = std::min(needed_bytes * kMargin, 1e18);
  const auto step = wanted >= kMostInMegabytes ? kGiB : 100 * kMiB;
  return step * static_cast<Bytes>(std::max(1.0, std::ceil(wanted / static_cast<double>(step))));
}

std::string ask_for_more(const SchedulerAdvice& advice, const MemoryLimit& limit, double needed_bytes) {
  const auto request = memory_amount(memory_to_request(needed_bytes), limit.parts);
  if (limit.is_address_space) return format_advice(advice.more_address_space, request);
  if (limit.scope == LimitScope::kStep) return format_advice(advice.more_step_memory, limit.step, request);
  if (limit.scope == LimitScope::kJob) {
    return format_advice(limit.counted_by == CountedBy::kCpu   ? advice.more_memory_by_cpu
                         : limit.counted_by == CountedBy::kGpu ? advice.more_memory_by_gpu
                                                               : advice.more_memory,
                         request);
  }
  if (limit.scope == LimitScope::kCgroup) return fmt::format("Have the cgroup's limit raised to {}.", request);
  return std::string(advice.more_nodes_for_memory);
}

std::optional<Bytes> heap_limit(const ProcessState& process) {
  if (process.heap) return process.heap->limit_bytes;
  std::optional<Bytes> limit;
  for (const auto word : words(process.program->command)) {
    const auto unit =
        word.starts_with("-Xmx") ? std::string_view("kmgtKMGT").find(word.back()) : std::string_view::npos;
    const auto number =
        unit == std::string_view::npos ? std::nullopt : parse_number<std::uint32_t>(word.substr(4, word.size() - 5));
    if (number) limit = Bytes{*number} << (10 * (unit % 4 + 1));
  }
  return limit;
}

}  // namespace jobtop
