// A cgroup's figures, in the same terms for v1 and v2.
#pragma once

#include <map>

#include "collector/kernel/cgroup_paths.hpp"

namespace jobtop {

struct CgroupMemory {
  // Anonymous, shared and unreclaimable kernel memory.
  Bytes used_bytes = 0;
  Bytes shared_bytes = 0;
  Bytes cache_bytes = 0;
  std::optional<Bytes> swap_bytes;
  std::optional<std::uint64_t> refaulted_pages;
};
std::optional<CgroupMemory> read_cgroup_memory(Kernel& kernel, const Cgroup& group);

// All that is charged to a group, page cache included.
struct CgroupCharge {
  Bytes now = 0;
  Bytes peak = 0;
};
// Nothing where the kernel keeps no peak, as under v2 before Linux 5.19.
std::optional<CgroupCharge> read_cgroup_charge(Kernel& kernel, const Cgroup& group);

// This group's own limit; nothing if it has none.
std::optional<Bytes> read_memory_limit(Kernel& kernel, const Cgroup& group);

// Raises `counts`, which is by directory. v1 counts a kill only in the leaf, and the leaf soon vanishes, so the sum
// must be kept by the caller.
void read_oom_kills(Kernel& kernel, const Cgroup& group, std::map<std::string, std::uint64_t>& counts);

// The CPUs that the group may use; nothing if no cpuset confines it.
std::optional<CpuSet> read_cpuset(Kernel& kernel, std::optional<Cgroup> group);

// How many CPUs' worth of time the group may use; nothing if it has no quota.
std::optional<float> read_cpu_quota(Kernel& kernel, const Cgroup& group);

struct Throttling {
  std::uint64_t periods = 0;
  std::uint64_t throttled_periods = 0;
  std::uint64_t throttled_microseconds = 0;
};
std::optional<Throttling> read_throttling(Kernel& kernel, const Cgroup& group);

}  // namespace jobtop
