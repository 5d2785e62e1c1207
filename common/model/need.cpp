#include "common/model/need.hpp"

#include <algorithm>

namespace jobtop {

void Need::add(const Need& other) {
  if (other.memory && (!memory || other.memory->bytes > memory->bytes)) memory = other.memory;
  run_time = std::max(run_time, other.run_time);
  node_cpus = std::max(node_cpus, other.node_cpus);
  task_cpus = std::max(task_cpus, other.task_cpus);
  working_nodes = std::max(working_nodes, other.working_nodes);
  working_gpus = std::max(working_gpus, other.working_gpus);
}

}  // namespace jobtop
