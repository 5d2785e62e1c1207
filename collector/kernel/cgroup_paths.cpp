#include "collector/kernel/cgroup_paths.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

bool lists(std::string_view comma_separated, std::string_view name) {
  const auto names = split(comma_separated, ',');
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

std::vector<CgroupLine> cgroup_lines(std::string_view cgroup_file) {
  std::vector<CgroupLine> found;
  for (const auto line : words(cgroup_file, "\n")) {
    const auto first = line.find(':');
    const auto second = line.find(':', first + 1);
    if (second != std::string_view::npos) {
      found.push_back({line.substr(first + 1, second - first - 1), line.substr(second + 1)});
    }
  }
  return found;
}

std::string Cgroup::file(std::string_view name) const { return fmt::format("{}{}/{}", mount_point, path, name); }

std::optional<Cgroup> Cgroup::parent() const {
  if (path.empty()) return std::nullopt;
  return Cgroup{mount_point, path.substr(0, path.rfind('/')), is_v2};
}

Cgroup Cgroup::child(std::string_view name) const { return {mount_point, fmt::format("{}/{}", path, name), is_v2}; }

std::optional<Cgroup> Cgroup::ancestor(std::string_view name) const {
  std::optional group = *this;
  while (group && base_name(group->path) != name) group = group->parent();
  return group;
}

CgroupMounts::CgroupMounts(std::string_view mountinfo) {
  for (const auto line : words(mountinfo, "\n")) {
    const auto dash = line.find(" - cgroup");
    if (dash == std::string_view::npos) continue;
    const auto before = words(line.substr(0, dash));
    const auto after = words(line.substr(dash + 3));
    if (before.size() < 5 || after.size() < 3) continue;
    // A later mount on the same point hides the earlier.
    std::erase_if(mounts_, [&](const Mount& mount) { return mount.point == before[4]; });
    mounts_.push_back({std::string(before[4]), std::string(before[3] == "/" ? "" : before[3]),
                       std::string(after[0] == "cgroup2" ? "" : after[2])});
  }
}

std::optional<Cgroup> CgroupMounts::locate(std::string_view cgroup_file, std::string_view controller) const {
  const auto all = cgroup_lines(cgroup_file);
  const bool is_v2 =
      std::none_of(all.begin(), all.end(), [&](auto line) { return lists(line.controllers, controller); });
  const auto wanted = [&](std::string_view listed) { return is_v2 ? listed.empty() : lists(listed, controller); };
  for (const auto& entry : all) {
    for (auto mount = mounts_.rbegin(); mount != mounts_.rend(); ++mount) {
      if (!wanted(entry.controllers) || !wanted(mount->controllers)) continue;
      const auto path = entry.path == "/" ? "" : entry.path;
      if (!path.starts_with(mount->root) || contains(path, "/..")) continue;
      const auto below = path.substr(mount->root.size());
      if (below.empty() || below.starts_with('/')) return Cgroup{mount->point, std::string(below), is_v2};
    }
  }
  return std::nullopt;
}

}  // namespace jobtop
