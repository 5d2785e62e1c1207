#include "collector/kernel/mounts.hpp"

#include "common/base/strings.hpp"
#include "common/model/io.hpp"

namespace jobtop {

// "36 35 98:0 /root /point rw shared:1 - ext4 /dev/sda rw"
std::vector<MountedSystem> parse_mounts(std::string_view mountinfo) {
  std::vector<MountedSystem> mounts;
  for (const auto line : words(mountinfo, "\n")) {
    const auto fields = words(line);
    const auto dash = std::find(fields.begin(), fields.end(), "-");
    if (fields.size() < 5 || fields.end() - dash < 3) continue;
    mounts.push_back({std::string(fields[4]), std::string(dash[1]), std::string(dash[2])});
  }
  return mounts;
}

// A later mount hides an earlier one.
MountedSystem mount_of(const std::vector<MountedSystem>& mounts, std::string_view path) {
  const MountedSystem* best = nullptr;
  for (const auto& mount : mounts) {
    if (is_under(path, mount.point) && (best == nullptr || mount.point.size() >= best->point.size())) best = &mount;
  }
  return best == nullptr ? MountedSystem() : *best;
}

}  // namespace jobtop
