// From the steps in Slurm's accounts to what a job used.
#pragma once

#include "common/model/resources.hpp"
#include "viewer/transport/transport.hpp"

namespace jobtop {

struct AccountedStep {
  // "2026-03-01T10:56:47", which sorts as text; "Unknown", which sorts after it, until the step ends.
  std::string start;
  std::string end;
  NodeNames nodes;
  std::uint32_t tasks = 0;
  std::optional<Seconds> cpu_time;
  // The highest peak of a task, and the sum of the peaks of all. 0 where the site gathers none.
  Bytes task_peak_bytes = 0;
  Bytes summed_peak_bytes = 0;
  // Its tasks are the job's own: not the batch script, the keeper of logins or a launcher's daemons.
  bool is_launch = false;
};

// Steps that shared a node at the same time are taken to have peaked together.
AccountedUsage usage_of(const std::vector<AccountedStep>& steps);

}  // namespace jobtop
