// What must be known of a process before a debugger attaches to it.
#pragma once

#include "collector/kernel/kernel.hpp"

namespace jobtop {

// What a stop would do to the process now, or to the debugger; empty if nothing is known to come of it.
std::string risk_of_stopping(Kernel& kernel, Pid pid);

// gdb's options for attaching. They lead it to the files of a container, and to a program that has been replaced.
std::vector<std::string> attach_options(Kernel& kernel, Pid pid, Pid living_thread);

}  // namespace jobtop
