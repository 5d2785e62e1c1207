// The node's CPUs: their load, which of them are the job's, and any quota on them.
#pragma once

#include "collector/kernel/cgroup_files.hpp"
#include "collector/sampling/process_table.hpp"
#include "common/model/node.hpp"

namespace jobtop {

class CpuMeter {
 public:
  // Sets node.cpus, with their topology and load.
  void measure_load(Kernel& kernel, NodeState& node);
  // Sets what is the job's, the quota and the neighbours. The processes and job_cpu_percent must be set.
  // `own_load` is jobtop's, which is taken out of the CPUs' load.
  void measure_job(Kernel& kernel, const CgroupMounts& mounts, ProcessTable& table, bool is_job, Percent own_load,
                   NodeState& node);

 private:
  void measure_quota(Kernel& kernel, const CgroupMounts& mounts, NodeState& node);
  void find_neighbours(Kernel& kernel, ProcessTable& table, NodeState& node);

  KeptFile stat_file_;
  std::vector<CpuTicks> ticks_;
  std::vector<CpuState> topology_;
  std::optional<Cgroup> quota_group_;
  float quota_cpus_ = 0;
  std::optional<Throttling> throttling_;
  Seconds quota_sought_at_ = 0;
  std::map<Pid, std::uint64_t> neighbour_clocks_;
  Seconds neighbours_read_at_ = 0;
  std::vector<Neighbour> neighbours_;
};

// Sets each CPU's job_percent. Exact for pinned threads; others' time is shared out over their masks.
void attribute_job_load(NodeState& node);

}  // namespace jobtop
