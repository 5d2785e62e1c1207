#pragma once

#include "collector/kernel/kernel.hpp"

namespace jobtop {

// Why no debugger can attach to `pid` now, with what to do about it; empty if nothing is known to be in the way.
std::string obstacle_to_tracing(Kernel& kernel, Pid pid);

// "blocked in the kernel (state D, in nfs_wait)"; empty in any other state.
std::string describe_kernel_wait(Kernel& kernel, Pid pid, Pid tid);

// After the kernel has refused: the likely reason, with what to do about it.
std::string explain_trace_refusal(Kernel& kernel);

// Whether the kernel would let us attach. The process does not stop, and does not notice.
bool may_trace(Pid pid);

}  // namespace jobtop
