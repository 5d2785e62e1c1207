// What the clients of NFS and Lustre count of their servers' work.
#pragma once

#include "collector/kernel/kernel.hpp"
#include "collector/kernel/mounts.hpp"

namespace jobtop {

struct ServerCounters {
  Bytes read = 0;
  Bytes written = 0;
  std::optional<std::uint64_t> requests;
  std::optional<std::uint64_t> wait_microseconds;
  std::uint32_t lost_targets = 0;
};

// From /proc/PID/mountstats.
std::optional<ServerCounters> parse_nfs_counters(std::string_view mountstats, std::string_view mount_point);
// Adds one of Lustre's files of statistics.
void add_lustre_counters(std::string_view stats, ServerCounters& counters);
// Adds a target's rpc_stats, which anybody may read. It counts requests by powers of two of pages, so the bytes are a
// little high.
void add_lustre_requests(std::string_view rpc_stats, ServerCounters& counters);
// Nothing where none may be read. Adds to `files_read`, which on a large system is one for each target.
std::optional<ServerCounters> read_lustre_counters(Kernel& kernel, const MountedSystem& mount, std::size_t& files_read);

}  // namespace jobtop
