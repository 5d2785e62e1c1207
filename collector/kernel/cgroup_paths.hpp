// Where a process sits among the cgroups, v1 and v2.
#pragma once

#include "collector/kernel/kernel.hpp"

namespace jobtop {

struct CgroupLine {
  std::string_view controllers;
  std::string_view path;
};
// From the text of /proc/PID/cgroup.
std::vector<CgroupLine> cgroup_lines(std::string_view cgroup_file);

struct Cgroup {
  std::string mount_point;
  // Below the mount point: "" or "/a/b".
  std::string path;
  bool is_v2 = false;

  std::string file(std::string_view name) const;
  std::optional<Cgroup> parent() const;
  Cgroup child(std::string_view name) const;
  // This group or the ancestor whose directory is called `name`.
  std::optional<Cgroup> ancestor(std::string_view name) const;
  bool operator==(const Cgroup&) const = default;
};

class CgroupMounts {
 public:
  // From the text of /proc/self/mountinfo.
  explicit CgroupMounts(std::string_view mountinfo);
  // The group that holds a process for `controller`: in its v1 hierarchy if there is one, else in v2.
  std::optional<Cgroup> locate(std::string_view cgroup_file, std::string_view controller) const;

 private:
  struct Mount {
    std::string point;
    std::string root;
    // Comma-separated; empty for v2.
    std::string controllers;
  };
  std::vector<Mount> mounts_;
};

}  // namespace jobtop
