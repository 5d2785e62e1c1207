// The forms in which Slurm's commands print values.
#pragma once

#include "viewer/transport/transport.hpp"

namespace jobtop {

// "211068K", "1.50G"; 0 for anything else.
Bytes parse_bytes(std::string_view text);
// "1-02:03:04", "3:04".
std::optional<Seconds> parse_slurm_time(std::string_view text);
// "2026-03-01T10:56:47" in local time, as seconds since 1970.
std::optional<Seconds> parse_slurm_date(std::string_view text);
// Empty if it is no list.
NodeNames hosts_in(std::string_view list);

// The value in "Key    = value", from `scontrol show config`.
std::string_view setting_of(std::string_view configuration, std::string_view key);
// Whether the memory that sstat and sacct report is without the page cache.
bool usage_leaves_out_cache(std::string_view configuration);

// Whether the accounts have the cgroup's own peak, which misses no spike but has the page cache.
bool accounts_have_kernel_peak(std::string_view configuration);

}  // namespace jobtop
