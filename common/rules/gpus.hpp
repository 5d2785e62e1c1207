// What the rules about GPUs share. A figure that is not known raises nothing.
#pragma once

#include <map>

#include "common/rules/rule.hpp"

namespace jobtop {

// Those whose main GPU it is. A rank often leaves a small context on the first GPU besides.
Processes main_users(const NodeState& node, const GpuState& gpu);
std::string gpu_label(const GpuState& gpu);
// The job uses a GPU, and all that it uses are.
bool are_gpus_saturated(const NodeState& node);

class IdleGpus {
 public:
  struct Now {
    std::vector<const GpuState*> gpus;
    // For all of them.
    Seconds duration = 0;
  };
  // To be called at every sample.
  Now note(const RuleInput& input);

 private:
  // By GPU id.
  std::map<std::string, Streak> streaks_;
};

}  // namespace jobtop
