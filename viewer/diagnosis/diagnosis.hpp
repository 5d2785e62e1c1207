// The one verdict on a job, whether it waits, runs or has ended.
#pragma once

#include "common/rules/engine.hpp"
#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {

class Diagnosis {
 public:
  Diagnosis();
  // Sets the state's findings, and its account if it has an ending. Checks remember earlier calls.
  void judge(JobState& state, const Thresholds& limits);

 private:
  std::vector<JobCheck> resting_checks_;
  std::vector<JobCheck> running_checks_;
  Findings last_findings_;
};

}  // namespace jobtop
