#pragma once

#include "common/model/process.hpp"

namespace jobtop {

struct ThreadMask {
  Pid tid = 0;
  CpuSet cpus;
};

// Where a process may run.
struct Binding {
  ProcessId process;
  // For every thread that `threads` does not name.
  CpuSet cpus;
  std::vector<ThreadMask> threads;
};

}  // namespace jobtop
