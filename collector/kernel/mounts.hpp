// /proc/PID/mountinfo.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jobtop {

struct MountedSystem {
  // As the kernel writes it, with \040 for a space.
  std::string point;
  std::string type;
  // "server:/export", "/dev/sda1"
  std::string source;
};
std::vector<MountedSystem> parse_mounts(std::string_view mountinfo);
// The one that holds `path`; empty if none does.
MountedSystem mount_of(const std::vector<MountedSystem>& mounts, std::string_view path);

}  // namespace jobtop
