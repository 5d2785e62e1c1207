#include "collector/kernel/cgroup_files.hpp"

#include <algorithm>

#include "collector/kernel/proc_files.hpp"
#include "collector/kernel/topology.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

std::optional<std::uint64_t> read_kill_count(Kernel& kernel, const Cgroup& group) {
  const auto text = kernel.read(group.file(group.is_v2 ? "memory.events" : "memory.oom_control"));
  return text ? keyed_number(*text, "oom_kill") : std::nullopt;
}

}  // namespace

std::optional<CgroupMemory> read_cgroup_memory(Kernel& kernel, const Cgroup& group) {
  const auto text = kernel.read(group.file("memory.stat"));
  if (!text) return std::nullopt;
  const auto figure = [&](std::string_view v1_key, std::string_view v2_key) {
    return group.is_v2 ? keyed_number(*text, v2_key) : keyed_number(*text, "total_" + std::string(v1_key));
  };
  const auto anonymous = figure("rss", "anon");
  const auto file = figure("cache", "file");
  if (!anonymous || !file) return std::nullopt;

  // Old kernels do not count shared memory apart, but they keep it off the two file lists.
  const auto on_file_lists =
      figure("active_file", "active_file").value_or(0) + figure("inactive_file", "inactive_file").value_or(0);
  CgroupMemory memory;
  memory.shared_bytes = figure("shmem", "shmem").value_or(saturating_sub(*file, on_file_lists));
  memory.cache_bytes = saturating_sub(*file, memory.shared_bytes);
  memory.used_bytes = *anonymous + memory.shared_bytes;
  memory.refaulted_pages = figure("workingset_refault_file", "workingset_refault_file");
  if (group.is_v2) {
    for (const auto* key : {"kernel_stack", "pagetables", "percpu", "sock", "slab_unreclaimable"}) {
      memory.used_bytes += keyed_number(*text, key).value_or(0);
    }
    memory.swap_bytes = kernel.read_number(group.file("memory.swap.current"));
  } else {
    memory.swap_bytes = keyed_number(*text, "total_swap");
  }
  return memory;
}

std::optional<CgroupCharge> read_cgroup_charge(Kernel& kernel, const Cgroup& group) {
  const auto peak = kernel.read_number(group.file(group.is_v2 ? "memory.peak" : "memory.max_usage_in_bytes"));
  const auto now = kernel.read_number(group.file(group.is_v2 ? "memory.current" : "memory.usage_in_bytes"));
  return peak && now ? std::optional(CgroupCharge{*now, *peak}) : std::nullopt;
}

std::optional<Bytes> read_memory_limit(Kernel& kernel, const Cgroup& group) {
  // v2 writes "max" for none, v1 a huge number.
  const auto limit = kernel.read_number(group.file(group.is_v2 ? "memory.max" : "memory.limit_in_bytes"));
  return limit && *limit < Bytes{1} << 62U ? limit : std::nullopt;
}

void read_oom_kills(Kernel& kernel, const Cgroup& group, std::map<std::string, std::uint64_t>& counts) {
  const auto kills = read_kill_count(kernel, group);
  if (!kills) return;
  if (*kills > 0 || counts.empty()) counts[group.path] = std::max(counts[group.path], *kills);
  if (group.is_v2) return;
  for (const auto& name : kernel.list_directories(group.file(""))) read_oom_kills(kernel, group.child(name), counts);
}

std::optional<CpuSet> read_cpuset(Kernel& kernel, std::optional<Cgroup> group) {
  // In v2 a group lacks the file unless its parent has enabled the controller.
  for (; group; group = group->parent()) {
    auto cpus = read_cpu_list(kernel, group->file(group->is_v2 ? "cpuset.cpus.effective" : "cpuset.cpus"));
    if (cpus && !cpus->empty()) return cpus;
  }
  return std::nullopt;
}

std::optional<float> read_cpu_quota(Kernel& kernel, const Cgroup& group) {
  std::optional<std::uint64_t> quota;
  std::optional<std::uint64_t> period;
  if (group.is_v2) {
    const auto both = words(kernel.read(group.file("cpu.max")).value_or(""));
    if (both.size() != 2) return std::nullopt;
    quota = parse_number<std::uint64_t>(both[0]);
    period = parse_number<std::uint64_t>(both[1]);
  } else {
    quota = kernel.read_number(group.file("cpu.cfs_quota_us"));
    if (quota) period = kernel.read_number(group.file("cpu.cfs_period_us"));
  }
  if (!quota || period.value_or(0) == 0) return std::nullopt;
  return percent_of(*quota, *period) / 100;
}

std::optional<Throttling> read_throttling(Kernel& kernel, const Cgroup& group) {
  const auto text = kernel.read(group.file("cpu.stat")).value_or("");
  const auto periods = keyed_number(text, "nr_periods");
  const auto throttled = keyed_number(text, "nr_throttled");
  const auto time = keyed_number(text, group.is_v2 ? "throttled_usec" : "throttled_time");
  if (!periods || !throttled || !time) return std::nullopt;
  return Throttling{*periods, *throttled, group.is_v2 ? *time : *time / 1000};
}

}  // namespace jobtop
