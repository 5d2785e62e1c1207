// The one rule that compares jobs, so the engine, which judges one job, does not run it.
#pragma once

#include "common/model/finding.hpp"

namespace jobtop {

struct TaskFigures {
  Seconds elapsed = 0;
  bool has_completed = false;
  std::optional<Bytes> peak_bytes;
  // While it runs.
  std::optional<float> busy_cpus;
};

// One entry for each of an array's `tasks`.
std::vector<std::optional<Finding>> find_odd_tasks(const std::vector<TaskFigures>& tasks);

}  // namespace jobtop
