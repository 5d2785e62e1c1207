#include "collector/kernel/cgroup_paths.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

bool is_job_directory(std::string_view name, std::string_view parent) {
  if (name.starts_with("job_")) return parse_number<std::uint32_t>(name.substr(4)).has_value();
  return name.size() == 14 && name.starts_with('s') && parent.ends_with("slurmstepd.scope") &&
         name.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == std::string_view::npos;
}

bool lists(std::string_view comma_separated, std::string_view name) {
  const auto names = split(comma_separated, ',');
  return std::find(names.begin(), names.end(), name) != names.end();
}

struct CgroupLine {
  std::string_view controllers;
  std::string_view path;
};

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

}  // namespace

std::optional<SlurmPlace> find_slurm_place(std::string_view cgroup_file) {
  std::optional<SlurmPlace> place;
  for (const auto& entry : cgroup_lines(cgroup_file)) {
    const auto names = words(entry.path, "/");
    // From the leaf, for a Slurm that itself runs inside another's job.
    for (auto index = names.size(); index-- > 1;) {
      if (!is_job_directory(names[index], names[index - 1])) continue;
      const auto below = index + 1 < names.size() ? names[index + 1] : "";
      place = {std::string(names[index]), std::string(below.starts_with("step_") ? below.substr(5) : "")};
      if (!place->step.empty()) return place;
      break;
    }
  }
  return place;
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
