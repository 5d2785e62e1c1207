// What sets how many workers or threads a program runs.
#pragma once

#include "common/model/node.hpp"

namespace jobtop {

// An option or a variable, as its user wrote it.
struct WorkerSetting {
  // "make"
  std::string program;
  // "-j", "--cores " or "OMP_NUM_THREADS=": all that stands before the number.
  std::string prefix;
  std::uint32_t count = 0;
  bool is_variable = false;
};

// On the command line of the process or of an ancestor, the nearest first; else among its variables.
std::optional<WorkerSetting> find_worker_setting(const NodeState& node, const ProcessState& process);
// "samtools -@ 4", "torch.set_num_threads(4)": how a program that was told nothing is told that number. Empty if
// unknown.
std::string usual_thread_option(const ProcessState& process, std::size_t count);
bool runs_pytorch(const ProcessState& process);

}  // namespace jobtop
