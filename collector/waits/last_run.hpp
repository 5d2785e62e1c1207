// How long threads have slept, from before jobtop came.
#pragma once

#include <map>

#include "collector/kernel/kernel.hpp"

namespace jobtop {

// From /proc/PID/sched, on the task clock of the CPU where it last ran.
std::optional<Seconds> parse_last_run(std::string_view sched);

// Use it on a thread that may be left behind: it moves itself to other CPUs, which may be taken.
class LastRuns {
 public:
  // On the kernel's clock. Nothing where the kernel does not tell.
  std::optional<Seconds> of(Kernel& kernel, Pid pid, Pid tid);

 private:
  // By CPU, how far its task clock is behind.
  std::map<std::uint32_t, std::optional<Seconds>> lags_;
};

}  // namespace jobtop
