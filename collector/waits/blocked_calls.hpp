// From the system call in which a process sits, to what it waits on. It does not notice. Any of this can block.
#pragma once

#include "collector/waits/open_files.hpp"

namespace jobtop {

// Nothing if it runs. Only of one that `is_still` are other threads read, and holders sought outside the job.
std::optional<Blocker> find_blocker(OpenFiles& files, const Member& process, bool is_still);

// For a thread whose call may not be read.
Blocker blocker_from_wchan(std::string_view wchan);

// A path that the process has given the kernel; empty if there is none at that address.
std::string read_path_of(const Kernel& kernel, Pid tid, std::uint64_t address);

}  // namespace jobtop
