#include "collector/sampling/room_meter.hpp"

#include <algorithm>

#include "collector/membership/membership.hpp"
#include "common/base/strings.hpp"

namespace jobtop {

RoomMeter::RoomMeter(Kernel& kernel) : kernel_(kernel) {
  const CgroupMounts mounts(kernel.read_slowly(process_path(kernel.own_pid(), "mountinfo"), 16 * kMiB).value_or(""));
  const std::string own(kernel.read(process_path(kernel.own_pid(), "cgroup")).value_or(""));
  std::optional<JobPlace> place;
  for (const auto* membership : all_memberships()) {
    if (!place) place = membership->place_of(own);
  }
  auto group = mounts.locate(own, "memory");
  // The job's limit is never looser than that of our own step.
  if (const auto job = group && place ? group->ancestor(place->job_directory) : std::nullopt) group = job;
  for (; group; group = group->parent()) {
    const bool is_job = place && base_name(group->path) == place->job_directory;
    if (read_memory_limit(kernel, *group)) groups_.push_back({*group, is_job ? LimitScope::kJob : LimitScope::kCgroup});
  }
}

std::optional<MemoryLimit> RoomMeter::tightest() {
  constexpr Bytes kFar = 256 * kMiB;
  std::optional<MemoryLimit> tightest;
  for (auto& [group, scope, limit_file, usage_file] : groups_) {
    const auto number = [&, &group = group](std::string_view name, KeptFile* kept) {
      return parse_number<Bytes>(trim(kernel_.read(group.file(name), kept).value_or(""))).value_or(0);
    };
    MemoryLimit limit{scope, "", number(group.is_v2 ? "memory.max" : "memory.limit_in_bytes", &limit_file),
                      number(group.is_v2 ? "memory.current" : "memory.usage_in_bytes", &usage_file)};
    if (limit.headroom() < kFar) {
      const auto usage = read_cgroup_memory(kernel_, group);
      // A job that swaps lives at its limit without being in danger.
      if (!usage || limit.limit_bytes == 0 || usage->swap_bytes.value_or(0) > 0) continue;
      // v1 lumps page tables, which stay, with caches of names, which do not.
      const auto page_tables = usage->used_bytes / 512 + 2 * kMiB;
      limit.used_bytes =
          usage->used_bytes + (group.is_v2 ? 0 : std::min(page_tables, number("memory.kmem.usage_in_bytes", nullptr)));
    }
    if (!tightest || limit.headroom() < tightest->headroom()) tightest = limit;
  }
  return tightest;
}

std::optional<Bytes> RoomMeter::job_peak() {
  for (const auto& limited : groups_) {
    if (limited.scope != LimitScope::kJob) continue;
    const auto charge = read_cgroup_charge(kernel_, limited.group);
    return charge ? std::optional(charge->peak) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace jobtop
