// The most memory that the job has needed on this node, also before we came.
#pragma once

#include "collector/kernel/cgroup_files.hpp"
#include "collector/sampling/own_load.hpp"
#include "common/model/node.hpp"

namespace jobtop {

class PeakMeter {
 public:
  // Sets node.memory's peak from its other figures and the processes. `charge` is that of the job's cgroup,
  // which has jobtop's `own` too.
  void measure(const std::optional<CgroupCharge>& charge, const OwnLoad& own, NodeState& node);

 private:
  Bytes peak_ = 0;
  PeakSource source_ = PeakSource::kProcesses;
  // At the last sample.
  Bytes kernel_peak_ = 0;
  std::optional<Bytes> droppable_;
  Bytes own_peak_ = 0;
};

}  // namespace jobtop
