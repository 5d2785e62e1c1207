#include "viewer/model/resources.hpp"

#include <algorithm>

namespace jobtop {

void AccountedUsage::keep_request_of(const AccountedUsage& earlier) {
  if (grantable_bytes && request.memory != CountedBy::kUnknown) return;
  if (!earlier.grantable_bytes || (grantable_bytes && earlier.request.memory == CountedBy::kUnknown)) return;
  std::tie(request, grantable_bytes, grantable_cpus) =
      std::tie(earlier.request, earlier.grantable_bytes, earlier.grantable_cpus);
}

void NodeDemand::note(const NodeReport& report, Seconds time) {
  const auto& node = report.state;
  if (const auto peak = std::max(node.memory.peak_bytes, node.memory.used_bytes); peak > peak_bytes) {
    peak_bytes = peak;
    peak_source = node.memory.peak_source;
  }
  if (const auto& limit = node.memory.tightest_limit; limit && limit->is_address_space) {
    peak_bytes = std::max(peak_bytes.value_or(0), limit->used_bytes);
  }
  for (const auto& process : node.processes) {
    process_bytes = std::max(process_bytes, process.peak_rss_bytes.value_or(0));
  }
  if (!first_bytes) {
    first_bytes = node.memory.used_bytes;
    first_at = time;
  }
  cpus = std::max(cpus, (node.job_cpu_percent + report.summary.wait_percent.value_or(0)) / 100);
  std::size_t rank_count = 0;
  for (const auto& group : report.summary.groups) rank_count += group.ranks.size();
  ranks = std::max(ranks, static_cast<std::uint32_t>(rank_count));
  const auto in_use = std::count_if(node.gpus.begin(), node.gpus.end(), [](const GpuState& gpu) {
    return gpu.busy_percent.value_or(1) > 0 || !gpu.users || !gpu.users->empty();
  });
  gpus = std::max(gpus, static_cast<std::uint32_t>(in_use));
}

}  // namespace jobtop
