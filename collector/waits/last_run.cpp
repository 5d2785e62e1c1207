#include "collector/waits/last_run.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "collector/kernel/proc_files.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// A task clock stands still during interrupts, so over months those of two CPUs can come to differ by hours.
std::optional<Seconds> lag_of(Kernel& kernel, std::uint32_t cpu) {
  const auto own_cpus = kernel.affinity(0);
  if (!own_cpus || !set_affinity(0, CpuSet{cpu})) return std::nullopt;
  const auto path = thread_path(getpid(), static_cast<Pid>(syscall(SYS_gettid)), "sched");
  const auto own = parse_last_run(kernel.read(path).value_or(""));
  const auto now = kernel.now();
  set_affinity(0, *own_cpus);
  return own ? std::optional(now - *own) : std::nullopt;
}

}  // namespace

// "se.exec_start       :       2954729.558284", in milliseconds. The thread's name comes first, and can be anything.
std::optional<Seconds> parse_last_run(std::string_view sched) {
  const auto at = sched.rfind("\nse.exec_start ");
  const auto fields = words(at == std::string_view::npos ? "" : sched.substr(at, 100));
  const auto milliseconds = fields.size() > 2 ? parse_real(fields[2]).value_or(0) : 0;
  return milliseconds > 0 ? std::optional(milliseconds / 1000) : std::nullopt;
}

std::optional<Seconds> LastRuns::of(Kernel& kernel, Pid pid, Pid tid) {
  const auto ran_at = parse_last_run(kernel.read(thread_path(pid, tid, "sched")).value_or(""));
  const auto cpu = read_task_stat(kernel, thread_path(pid, tid, "stat")).value_or(TaskStat()).last_cpu;
  if (!ran_at || !cpu) return std::nullopt;
  const auto lag = lags_.contains(*cpu) ? lags_[*cpu] : lags_[*cpu] = lag_of(kernel, *cpu);
  return lag ? std::optional(*ran_at + *lag) : std::nullopt;
}

}  // namespace jobtop
