// The job's GPUs. Drivers are asked on a thread of their own, so that a hung one costs only these figures.
#pragma once

#include "collector/gpu/intel.hpp"
#include "collector/gpu/nvidia.hpp"
#include "collector/kernel/blocking_calls.hpp"
#include "collector/kernel/kernel.hpp"
#include "collector/membership/membership.hpp"

namespace jobtop {

class GpuMeter {
 public:
  GpuMeter(std::shared_ptr<Kernel> kernel, const Membership* membership)
      : kernel_(std::move(kernel)), membership_(membership) {}

  // Sets node.gpus and node.gpu_problem. The processes must be set.
  void measure(NodeState& node);

 private:
  void look_for_devices();
  void keep_the_jobs(GpuReading reading, NodeState& node);

  std::shared_ptr<Kernel> kernel_;
  const Membership* membership_;
  bool looked_ = false;
  // The scheduler's numbers for the job's GPUs on this node, which follow the order of their bus ids.
  IdSet granted_;
  std::vector<std::string> amd_folders_;
  std::shared_ptr<NvidiaDriver> nvidia_;
  std::shared_ptr<IntelGpus> intel_;
  BlockingCalls blocking_calls_;
  std::future<GpuReading> pending_;
  Seconds asked_at_ = 0;
  std::optional<GpuReading> last_reading_;
  Seconds answered_at_ = 0;
  std::vector<GpuState> last_gpus_;
};

}  // namespace jobtop
