#include "collector/sampling/cpu_meter.hpp"

#include <algorithm>
#include <utility>

#include "collector/kernel/topology.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// How many CPUs the scheduler says that the job has here. A step's processes may be told only the step's share.
std::optional<std::uint32_t> granted_cpu_count(const ProcessTable& table, const NodeState& node) {
  if (table.share().cpus > 0) return table.share().cpus;
  if (table.own_cpu_count()) return table.own_cpu_count();
  std::optional<std::uint32_t> most;
  for (const auto& process : node.processes) {
    most = std::max(most, parse_number<std::uint32_t>(
                              process.program->variable(table.membership()->traits().cpu_count_variable).value_or("")));
  }
  return most;
}

void mark_allocation(Kernel& kernel, const CgroupMounts& mounts, const ProcessTable& table, bool is_job,
                     NodeState& node) {
  auto group = mounts.locate(table.member_cgroups(), "cpuset");
  if (group && is_job) group = group->ancestor(table.job_directory());
  auto usable = read_cpuset(kernel, group);
  if (const auto& own = table.own_cpus(); own && own->size() < node.cpus.size()) usable = own;
  const bool confined = usable.has_value();
  const auto mark = [&] {
    for (auto& cpu : node.cpus) cpu.allocated = !usable || usable->contains(cpu.id);
  };
  mark();
  if (!is_job) return;

  const auto count = granted_cpu_count(table, node);
  node.scheduler_cpus = table.own_cpu_count();
  const auto all = node.allocated_cpus();
  // Where a scheduler counts cores as CPUs, it grants their hyperthreads too.
  if (count && *count < all.size() && !(confined && all.size() < node.cpus.size()) &&
      *count != node.cores_of(all).size()) {
    // Without a cpuset, task/affinity still gives an unbound step exactly the job's CPUs.
    const auto own = table.own_cpu_count() ? kernel.affinity(kernel.own_pid()) : std::nullopt;
    if (!own || own->size() >= all.size() || own->size() < *count) {
      node.allocation = Allocation::kCountOnly;
      node.granted_cpus = *count;
      return;
    }
    usable = own;
    mark();
  }
  node.allocation = count || confined || table.own_cpus() ? Allocation::kExact : Allocation::kNone;
  node.granted_cpus = static_cast<std::uint32_t>(node.allocated_cpus().size());
}

// Hands `take` each CPU of `mask` with its part of `load`, in proportion to the work there that is not the job's.
void share_out(NodeState& node, const CpuSet& mask, Percent load, void (*take)(CpuState&, Percent)) {
  const auto unclaimed = [](const CpuState& cpu) {
    return std::max(0.0F, cpu.busy_percent.value_or(0) - cpu.job_percent.value_or(0));
  };
  Percent room = 0;
  for (const auto& cpu : node.cpus) room += mask.contains(cpu.id) ? unclaimed(cpu) : 0;
  if (room <= 0) return;
  for (auto& cpu : node.cpus) {
    if (cpu.job_percent && mask.contains(cpu.id)) take(cpu, unclaimed(cpu) * std::min(1.0F, load / room));
  }
}

void add_to_job(CpuState& cpu, Percent load) { cpu.job_percent = cpu.job_percent.value_or(0) + load; }
void discount(CpuState& cpu, Percent load) { cpu.busy_percent = cpu.busy_percent.value_or(0) - load; }

}  // namespace

void attribute_job_load(NodeState& node) {
  for (auto& cpu : node.cpus) cpu.job_percent = cpu.busy_percent ? std::optional(0.0F) : std::nullopt;
  std::map<std::pair<std::size_t, CpuSet>, Percent> load_by_mask;
  Percent unlisted = node.job_cpu_percent;
  for (const auto& process : node.processes) {
    for (const auto& thread : process.threads) {
      load_by_mask[{thread.affinity.size(), thread.affinity}] += thread.cpu_percent.value_or(0);
      unlisted -= thread.cpu_percent.value_or(0);
    }
  }
  for (const auto& [mask, load] : load_by_mask) share_out(node, mask.second, load, add_to_job);
  if (unlisted > 0) share_out(node, node.allocated_cpus(), unlisted, add_to_job);
}

void CpuMeter::measure_load(Kernel& kernel, NodeState& node) {
  auto ticks = parse_cpu_ticks(kernel.read("/proc/stat", &stat_file_).value_or(""));
  const auto same_id = [](const CpuTicks& a, const CpuTicks& b) { return a.id == b.id; };
  const bool same_cpus = std::equal(ticks.begin(), ticks.end(), ticks_.begin(), ticks_.end(), same_id);
  if (!same_cpus) {
    CpuSet online;
    for (const auto& cpu : ticks) online.insert(cpu.id);
    topology_ = read_topology(kernel, online);
  }
  node.cpus = topology_;
  for (std::size_t index = 0; same_cpus && index < ticks.size(); ++index) {
    // iowait, which is part of idle, can go backwards.
    const auto busy = saturating_sub(ticks[index].busy, ticks_[index].busy);
    const auto total = busy + saturating_sub(ticks[index].idle, ticks_[index].idle);
    if (total > 0) node.cpus[index].busy_percent = percent_of(busy, total);
  }
  ticks_ = std::move(ticks);
}

void CpuMeter::measure_quota(Kernel& kernel, const CgroupMounts& mounts, NodeState& node) {
  constexpr Seconds kSearchPeriod = 4;
  const auto busiest = std::max_element(node.processes.begin(), node.processes.end(), [](const auto& a, const auto& b) {
    return std::pair(a.demand(), a.cpu_time) < std::pair(b.demand(), b.cpu_time);
  });
  if (busiest != node.processes.end() && node.time - quota_sought_at_ >= kSearchPeriod) {
    quota_sought_at_ = node.time;
    std::optional<Cgroup> tightest;
    auto group = mounts.locate(kernel.read(process_path(busiest->id.pid, "cgroup")).value_or(""), "cpu");
    for (; group; group = group->parent()) {
      const auto cpus = read_cpu_quota(kernel, *group);
      if (!cpus || (tightest && *cpus >= quota_cpus_)) continue;
      tightest = group;
      quota_cpus_ = *cpus;
    }
    if (tightest != quota_group_) throttling_.reset();
    quota_group_ = tightest;
  }
  if (!quota_group_) return;
  const auto before = std::exchange(throttling_, read_throttling(kernel, *quota_group_));
  if (!before || !throttling_ || node.interval <= 0) return;
  node.quota = CpuQuota{quota_cpus_,
                        percent_of(saturating_sub(throttling_->throttled_periods, before->throttled_periods),
                                   saturating_sub(throttling_->periods, before->periods)),
                        percent_of(saturating_sub(throttling_->throttled_microseconds, before->throttled_microseconds),
                                   node.interval * 1e8)};
}

// Other processes are looked at only while they take a real part of the job's CPUs and the job waits.
void CpuMeter::find_neighbours(Kernel& kernel, ProcessTable& table, NodeState& node) {
  Percent foreign = 0;
  for (const auto& cpu : node.cpus) {
    foreign += cpu.allocated ? cpu.busy_percent.value_or(0) - cpu.job_percent.value_or(0) : 0;
  }
  const bool job_waits = std::any_of(node.processes.begin(), node.processes.end(),
                                     [](const auto& process) { return process.wait_percent.value_or(0) >= 15; });
  if (foreign < 20 || !job_waits) {
    neighbour_clocks_.clear();
    neighbours_.clear();
    return;
  }
  const auto span = node.time - neighbours_read_at_;
  if (neighbour_clocks_.empty() || span >= (neighbours_.empty() ? 0.4 : 5)) {
    auto pids = table.foreign_pids();
    for (const auto& entry : table.processes()) {
      if (node.find(entry.first) == nullptr && entry.second.relation != Relation::kJobtops) pids.push_back(entry.first);
    }
    std::map<Pid, std::uint64_t> clocks;
    neighbours_.clear();
    const auto allocated = node.allocated_cpus();
    for (const Pid pid : pids) {
      const auto clock = clocks[pid] = kernel.cpu_nanoseconds(pid).value_or(0);
      const auto before = neighbour_clocks_.find(pid);
      const auto percent =
          before == neighbour_clocks_.end() ? 0 : percent_of(saturating_sub(clock, before->second), span * 1e9);
      if (percent < 10 || !kernel.affinity(pid).value_or(allocated).intersects(allocated)) continue;
      const auto stat = read_task_stat(kernel, process_path(pid, "stat"));
      if (stat) neighbours_.push_back({pid, kernel.owner(process_path(pid, "")).value_or(0), stat->name, percent});
    }
    std::sort(neighbours_.begin(), neighbours_.end(), [](auto& a, auto& b) { return a.cpu_percent > b.cpu_percent; });
    neighbours_.resize(std::min<std::size_t>(neighbours_.size(), 3));
    neighbour_clocks_ = std::move(clocks);
    neighbours_read_at_ = node.time;
  }
  node.neighbours = neighbours_;
}

void CpuMeter::measure_job(Kernel& kernel, const CgroupMounts& mounts, ProcessTable& table, bool is_job,
                           Percent own_load, NodeState& node) {
  mark_allocation(kernel, mounts, table, is_job, node);
  attribute_job_load(node);
  share_out(node, kernel.affinity(kernel.own_pid()).value_or(node.allocated_cpus()), own_load, discount);
  measure_quota(kernel, mounts, node);
  find_neighbours(kernel, table, node);
}

}  // namespace jobtop
