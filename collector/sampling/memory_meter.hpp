// The job's memory on this node, against the limit that binds.
#pragma once

#include "collector/kernel/cgroup_files.hpp"
#include "collector/sampling/census.hpp"
#include "common/model/node.hpp"

namespace jobtop {

class MemoryMeter {
 public:
  // Sets node.memory. The processes must be set.
  void measure(Kernel& kernel, const CgroupMounts& mounts, const Census& census, NodeState& node);

 private:
  void measure_job_group(Kernel& kernel, const Cgroup& job, const Census& census, NodeState& node);
  void count_oom_kills(Kernel& kernel, const Cgroup& group, const Census& census, NodeState& node);

  KeptFile meminfo_file_;
  KeptFile vmstat_file_;
  std::optional<std::uint64_t> node_oom_kills_;
  std::map<std::string, std::uint64_t> oom_kills_;
  std::optional<std::uint64_t> stall_microseconds_;
  std::optional<std::uint64_t> refaulted_pages_;
};

}  // namespace jobtop
