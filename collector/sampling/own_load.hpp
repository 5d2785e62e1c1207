// What jobtop's own processes take of the node, those of other viewers included. None of it is the job's.
#pragma once

#include "collector/kernel/cgroup_paths.hpp"
#include "collector/sampling/process_table.hpp"

namespace jobtop {

struct OwnLoad {
  Percent cpu_percent = 0;
  // The part of their memory that is charged to the job and cannot be dropped.
  Bytes job_bytes = 0;
  // The same at their peaks.
  Bytes job_peak_bytes = 0;
};

class OwnLoadMeter {
 public:
  OwnLoad measure(Kernel& kernel, const ProcessTable& table, Seconds interval);

 private:
  struct Known {
    // With the children that it has waited for.
    Seconds cpu_time = 0;
    Pid parent = 0;
    bool is_in_job = false;
    Bytes bytes = 0;
    Bytes peak_bytes = 0;
    std::uint64_t read_at_rss_pages = 0;
  };
  std::map<ProcessId, Known> known_;
};

}  // namespace jobtop
