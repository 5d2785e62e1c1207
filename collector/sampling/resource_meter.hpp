// Open files, processes, and room on the file systems that the job writes to. Only what is much used is reported.
#pragma once

#include "collector/sampling/process_table.hpp"
#include "common/model/node.hpp"

namespace jobtop {

struct SoftAndHard {
  std::uint64_t soft = 0;
  std::uint64_t hard = 0;
};
// From /proc/PID/limits; nothing if it is unlimited.
std::optional<SoftAndHard> parse_limit(std::string_view limits, std::string_view name);

class ResourceMeter {
 public:
  explicit ResourceMeter(std::shared_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}
  void measure(const CgroupMounts& mounts, ProcessTable& table, NodeState& node);

 private:
  void measure_open_files(NodeState& node);
  void measure_tasks(const CgroupMounts& mounts, ProcessTable& table, NodeState& node);
  void measure_file_systems(BlockingCalls& blocking_calls, NodeState& node);

  std::shared_ptr<Kernel> kernel_;
  // The last whose turn it was, and those that have many files open.
  Pid last_in_turn_ = 0;
  std::map<ProcessId, Resource> open_files_;
  std::vector<Resource> file_systems_;
  std::future<std::vector<Resource>> pending_;
  std::optional<Seconds> first_asked_at_;
  Seconds asked_at_ = 0;
};

}  // namespace jobtop
