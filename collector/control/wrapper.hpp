// `jobtop-collector run ./app`: becomes the application, after making it possible to debug.
#pragma once

#include "common/model/process.hpp"
#include "common/system/child.hpp"

namespace jobtop {

struct WrapperOptions {
  // Held before main.
  RankSet held_ranks;
  bool hold_on_crash = false;
  bool print_stack = false;
  std::uint32_t hold_seconds = 600;
  Command command;
};

// Returns only if the application cannot be started, with a shell's status for that.
int run_wrapped(const WrapperOptions& options);

// For the wrapped application's signal handler: prints the stack of thread `tid` of the parent process to stderr.
int print_parent_stack(Pid tid, int signal_number, const std::string& label);

}  // namespace jobtop
