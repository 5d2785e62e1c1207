// The one verdict on a job, whether it waits, runs or has ended.
#pragma once

#include "common/rules/engine.hpp"

namespace jobtop {

class Diagnosis {
 public:
  // Sets the state's findings, and its account if it has an ending. Rules remember earlier calls.
  void judge(JobState& state, const Thresholds& limits);

 private:
  JobRules rules_;
};

}  // namespace jobtop
