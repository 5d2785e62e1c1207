#include "collector/sampling/memory_meter.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace jobtop {
namespace {

void consider_limit(MemoryState& memory, MemoryLimit limit) {
  if (!memory.tightest_limit || limit.headroom() < memory.tightest_limit->headroom()) {
    memory.tightest_limit = std::move(limit);
  }
}

// Returns the group's limit, if it has one below `below`.
std::optional<Bytes> consider_group(Kernel& kernel, const Cgroup& group, MemoryLimit limit, std::optional<Bytes> below,
                                    MemoryState& memory) {
  const auto bytes = read_memory_limit(kernel, group);
  if (!bytes || (below && *bytes >= *below)) return std::nullopt;
  if (const auto usage = read_cgroup_memory(kernel, group)) {
    limit.limit_bytes = *bytes;
    limit.used_bytes = usage->used_bytes;
    consider_limit(memory, std::move(limit));
  }
  return bytes;
}

// Pages that a fork shares are in every RSS, so this can only be an upper bound.
void add_up_processes(NodeState& node, std::optional<Bytes> node_used) {
  Bytes used = 0;
  for (const auto& process : node.processes) used += process.anonymous_bytes.value_or(process.rss_bytes.value_or(0));
  node.memory.used_bytes = std::min(used, node_used.value_or(used));
}

// A limit that the scheduler enforces by adding up the processes.
void consider_share(const ProcessTable& table, NodeState& node) {
  const auto& share = table.share();
  auto& memory = node.memory;
  if (!share.memory_bytes || (memory.limit_bytes && *memory.limit_bytes <= *share.memory_bytes)) return;
  MemoryLimit limit{LimitScope::kJob,    "",
                    *share.memory_bytes, memory.used_bytes.value_or(0),
                    share.memory_parts,  share.limits_address_space};
  if (limit.is_address_space) {
    // Each process has it as RLIMIT_AS. Only some Grid Engines add up address spaces too; others add up RSS.
    for (const auto& [pid, process] : table.processes()) {
      if (process.relation != Relation::kMember) continue;
      limit.used_bytes = std::max(limit.used_bytes, process.meter.stat().address_space_bytes);
    }
  }
  memory.limit_bytes = limit.limit_bytes;
  consider_limit(memory, std::move(limit));
}

}  // namespace

// Any jobtop's step is in the job's cgroup too, so only a kill in a step with the job's processes is surely the job's.
void MemoryMeter::count_oom_kills(Kernel& kernel, const Cgroup& job, const ProcessTable& table, NodeState& node) {
  const auto node_kills = keyed_number(kernel.read("/proc/vmstat", &vmstat_file_).value_or(""), "oom_kill");
  // Walking every step is dear, and pointless while the whole node has had no new kill.
  if (!node_kills || node_kills != node_oom_kills_) {
    read_oom_kills(kernel, job, oom_kills_.all);
    if (!table.side_step().empty()) {
      read_oom_kills(kernel, table.membership()->step_group(job, table.side_step()), oom_kills_.own);
    }
    for (const auto& step : working_steps_) {
      read_oom_kills(kernel, table.membership()->step_group(job, step), oom_kills_.working);
    }
  }
  node_oom_kills_ = node_kills;
  if (oom_kills_.all.empty()) return;
  const auto sum = [](const KillCounts& counts) {
    return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0},
                           [](auto total, auto& entry) { return total + entry.second; });
  };
  node.memory.oom_kills = saturating_sub(sum(oom_kills_.all), sum(oom_kills_.own));
  node.memory.unclaimed_oom_kills = saturating_sub(*node.memory.oom_kills, sum(oom_kills_.working));
}

void MemoryMeter::measure_job_group(Kernel& kernel, const Cgroup& job, const ProcessTable& table, Bytes own_bytes,
                                    NodeState& node) {
  auto& memory = node.memory;
  auto usage = read_cgroup_memory(kernel, job);
  if (!usage) return;
  usage->used_bytes = saturating_sub(usage->used_bytes, own_bytes);
  memory.used_bytes = usage->used_bytes;
  memory.shared_bytes = usage->shared_bytes;
  memory.cache_bytes = usage->cache_bytes;
  memory.swap_bytes = usage->swap_bytes;
  if (const auto limit = read_memory_limit(kernel, job)) {
    memory.limit_bytes = limit;
    MemoryLimit of_job{LimitScope::kJob, "", *limit, usage->used_bytes, table.share().memory_parts};
    // A step may have asked in another way than its job, so the eldest process is believed.
    const auto eldest = std::min_element(node.processes.begin(), node.processes.end(), [](auto& a, auto& b) {
      return std::pair(a.step == "extern" || a.is_outside(), a.id.start_ticks) <
             std::pair(b.step == "extern" || b.is_outside(), b.id.start_ticks);
    });
    if (const auto unit =
            eldest == node.processes.end() ? std::nullopt : table.membership()->memory_unit_of(*eldest->program)) {
      of_job.counted_by = unit->first;
      of_job.parts = static_cast<std::uint32_t>(std::max<Bytes>(1, *limit / unit->second));
    }
    consider_limit(memory, std::move(of_job));
  }
  std::set<std::string> steps;
  for (const auto& process : node.processes) {
    if (process.is_outside() || !steps.insert(process.step).second) continue;
    consider_group(kernel, table.membership()->limited_group(job, process.step), {LimitScope::kStep, process.step},
                   memory.limit_bytes, memory);
  }
  // A step whose last process was killed has gone from this sample, but its cgroup lasts a moment longer.
  working_steps_.insert(steps.begin(), steps.end());
  count_oom_kills(kernel, job, table, node);
  working_steps_ = std::move(steps);

  const auto stalled =
      job.is_v2 ? parse_full_stall(kernel.read(job.file("memory.pressure")).value_or("")) : std::nullopt;
  if (const auto before = std::exchange(stall_microseconds_, stalled); before && stalled) {
    memory.stall_percent = std::min(100.0F, percent_of(saturating_sub(*stalled, *before), node.interval * 1e6));
  }
  if (const auto before = std::exchange(refaulted_pages_, usage->refaulted_pages); before && refaulted_pages_) {
    memory.refault_bytes_per_second =
        percent_of(saturating_sub(*refaulted_pages_, *before) * page_bytes(), node.interval * 100);
  }
}

void MemoryMeter::measure(Kernel& kernel, const CgroupMounts& mounts, const ProcessTable& table, const OwnLoad& own,
                          NodeState& node) {
  auto& memory = node.memory;
  const auto meminfo = kernel.read("/proc/meminfo", &meminfo_file_).value_or("");
  const auto available = keyed_number(meminfo, "MemAvailable");
  memory.limit_bytes = memory.node_total_bytes = keyed_number(meminfo, "MemTotal");
  std::optional<Bytes> node_used;
  if (memory.node_total_bytes && available) {
    node_used = saturating_sub(*memory.node_total_bytes, *available);
    consider_limit(memory, {LimitScope::kNode, "", *memory.node_total_bytes, *node_used});
  }

  auto group = mounts.locate(table.member_cgroups(), "memory");
  const auto job = group && !table.job_directory().empty() ? group->ancestor(table.job_directory()) : std::nullopt;
  if (job) {
    measure_job_group(kernel, *job, table, own.job_bytes, node);
    group = job->parent();
  }
  if (!memory.used_bytes) add_up_processes(node, node_used);
  consider_share(table, node);
  // A container's limit, or a login node's for each user.
  for (; group; group = group->parent()) {
    if (const auto limit = consider_group(kernel, *group, {LimitScope::kCgroup}, memory.limit_bytes, memory)) {
      memory.limit_bytes = limit;
    }
  }
  peak_.measure(job ? read_cgroup_charge(kernel, *job) : std::nullopt, own, node);
}

}  // namespace jobtop
