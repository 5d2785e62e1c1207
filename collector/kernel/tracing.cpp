#include "collector/kernel/tracing.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "collector/kernel/proc_files.hpp"

namespace jobtop {

std::string obstacle_to_tracing(Kernel& kernel, Pid pid) {
  const auto stat = read_task_stat(kernel, process_path(pid, "stat"));
  if (!stat || (stat->state == 'Z' && stat->thread_count <= 1)) return "it has gone";
  const auto tracer = keyed_number(kernel.read(process_path(pid, "status")).value_or(""), "TracerPid").value_or(0);
  if (tracer != 0) return fmt::format("it is already traced, by PID {}; leave that debugger first", tracer);
  return "";
}

std::string describe_kernel_wait(Kernel& kernel, Pid pid, Pid tid) {
  if (read_task_stat(kernel, thread_path(pid, tid, "stat")).value_or(TaskStat()).state != 'D') return "";
  const auto wchan = read_wchan(kernel, thread_path(pid, tid, "wchan"));
  return fmt::format("blocked in the kernel (state D{})", wchan.empty() ? "" : ", in " + wchan);
}

std::string explain_trace_refusal(Kernel& kernel) {
  const auto scope = kernel.read_number("/proc/sys/kernel/yama/ptrace_scope").value_or(0);
  if (scope == 1) {
    // Installed, or as it was built.
    const auto programs = program_directory();
    for (const auto& folder : {programs.substr(0, programs.rfind('/')) + "/lib/jobtop", programs}) {
      const auto library = folder + "/libjobtop-allow.so";
      if (!file_exists(library)) continue;
      return fmt::format(
          "ptrace is forbidden (Yama's ptrace_scope is 1); start the batch script with: export "
          "LD_PRELOAD={}${{LD_PRELOAD:+:$LD_PRELOAD}}",
          shell_quote(library));
    }
    return "ptrace is forbidden (Yama's ptrace_scope is 1); start the program as `jobtop-collector run ./app`";
  }
  if (scope > 1) {
    return fmt::format("ptrace is forbidden (Yama's ptrace_scope is {}); only your site can change that", scope);
  }
  return "ptrace is forbidden, as for a setuid or non-dumpable program or under seccomp; ask your site's support";
}

// Opening this file takes the same permission as attaching.
bool may_trace(Pid pid) {
  return static_cast<bool>(Descriptor(open(process_path(pid, "mem").c_str(), O_RDONLY | O_CLOEXEC)));
}

}  // namespace jobtop
