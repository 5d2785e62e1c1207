// The job's memory on this node, against the limit that binds.
#pragma once

#include <set>

#include "collector/sampling/memory_peak.hpp"
#include "collector/sampling/process_table.hpp"
#include "common/model/node.hpp"

namespace jobtop {

class MemoryMeter {
 public:
  // Sets node.memory. The processes must be set. What is jobtop's `own` is left out.
  void measure(Kernel& kernel, const CgroupMounts& mounts, const ProcessTable& table, const OwnLoad& own,
               NodeState& node);

 private:
  void measure_job_group(Kernel& kernel, const Cgroup& job, const ProcessTable& table, Bytes own_bytes,
                         NodeState& node);
  void count_oom_kills(Kernel& kernel, const Cgroup& job, const ProcessTable& table, NodeState& node);

  PeakMeter peak_;
  KeptFile meminfo_file_;
  KeptFile vmstat_file_;
  std::optional<std::uint64_t> node_oom_kills_;
  // By directory.
  using KillCounts = std::map<std::string, std::uint64_t>;
  struct {
    KillCounts all;
    KillCounts own;
    KillCounts working;
  } oom_kills_;
  std::set<std::string> working_steps_;
  std::optional<std::uint64_t> stall_microseconds_;
  std::optional<std::uint64_t> refaulted_pages_;
};

}  // namespace jobtop
