// The most memory that the job has needed on this node, also before we came.
#pragma once

#include "collector/kernel/cgroup_files.hpp"
#include "common/model/node.hpp"

namespace jobtop {

class PeakMeter {
 public:
  // Sets node.memory's peak from its other figures and the processes. `charge` is that of the job's cgroup.
  void measure(const std::optional<CgroupCharge>& charge, NodeState& node);

 private:
  Bytes peak_ = 0;
  PeakSource source_ = PeakSource::kProcesses;
  // At the last sample.
  Bytes kernel_peak_ = 0;
  std::optional<Bytes> droppable_;
};

}  // namespace jobtop
