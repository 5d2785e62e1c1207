// What a thread that sleeps and polls looks at when it wakes. Its calls are too brief to be caught by sampling, so perf
// events count the entries to a few functions of the C library. They neither stop it nor change its code, but they
// take all of its hardware breakpoints.
#pragma once

#include <map>

#include "collector/stacks/perf_event.hpp"

namespace jobtop {

// Any of this can block.
class PollWatch {
 public:
  PollWatch(Kernel& kernel, Pid pid, Pid tid);
  struct Target {
    // A path, or an address that it connects to.
    std::string name;
    bool is_port = false;

    auto operator<=>(const Target&) const = default;
  };
  // Empty until one has been seen more than once.
  Target target(const Kernel& kernel);

 private:
  struct Probe {
    std::unique_ptr<PerfEvent> event;
    // Which of the function's arguments names the target.
    unsigned argument = 0;
    bool is_address = false;
  };
  Pid tid_;
  std::vector<Probe> probes_;
  std::map<Target, int> counts_;
};

// "until [ -e ready ]", if the shell runs such a loop; else empty. A shell's memory keeps no name for long enough.
std::string loop_of_shell(Kernel& kernel, Pid pid);
std::string loop_at_end_of(std::string_view script);

}  // namespace jobtop
