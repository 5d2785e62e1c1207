#include "collector/service/site_check.hpp"

#include <fmt/format.h>
#include <cstdlib>

#include "collector/kernel/cgroup_files.hpp"
#include "collector/kernel/proc_files.hpp"
#include "collector/kernel/tracing.hpp"
#include "collector/membership/membership.hpp"
#include "collector/stacks/perf_event.hpp"
#include "common/base/strings.hpp"
#include "common/system/child.hpp"

namespace jobtop {

std::string check_node(Kernel& kernel, const std::string& debugger) {
  std::string text;
  const auto check = [&](std::string_view topic, bool good, std::string_view if_good, std::string_view level,
                         std::string_view if_not) {
    text += fmt::format("{}\t{}\t{}\n", good ? "ok" : level, topic, good ? if_good : if_not);
  };
  const Pid self = kernel.own_pid();
  const std::string mountinfo(kernel.read(process_path(self, "mountinfo")).value_or(""));
  const std::string cgroups(kernel.read(process_path(self, "cgroup")).value_or(""));
  const CgroupMounts mounts(mountinfo);
  check("collector", true,
        fmt::format("version {} on Linux {}", JOBTOP_VERSION,
                    trim(kernel.read("/proc/sys/kernel/osrelease").value_or("?"))),
        "", "");

  const auto memory = mounts.locate(cgroups, "memory");
  const auto version = memory && memory->is_v2 ? "v2" : "v1";
  if (const auto* membership = own_membership(); membership == nullptr) {
    check("cgroups", memory.has_value(), version, "note",
          "none are mounted, so memory is judged against the node's RAM");
  } else {
    const auto place = membership->place_of(cgroups);
    const auto job = memory && place ? memory->ancestor(place->job_directory) : std::nullopt;
    check(
        "cgroups", job && read_cgroup_memory(kernel, *job), fmt::format("{}, with the job's memory accounted", version),
        "note",
        fmt::format("the job has no memory cgroup, so its memory is a sum of RSS and OOM kills are unknown; ask for {}",
                    membership->traits().memory_setting));
  }
  check("schedstat", parse_schedstat(kernel.read(process_path(self, "schedstat")).value_or("")).has_value(),
        "run-queue wait can be measured", "problem",
        "the kernel lacks CONFIG_SCHED_INFO, so WAIT% is unknown and pile-ups cannot be proved");
  check("pressure", parse_full_stall(kernel.read("/proc/pressure/memory").value_or("")).has_value(),
        "memory stalls can be measured", "note",
        "no pressure files, so stalls are inferred from page faults; the site can boot with psi=1");
  check("hidepid", !contains(mountinfo, "hidepid="), "other users' processes are visible", "note",
        "other users' processes are hidden, so cpu-contention cannot name them");
  check("ptrace", kernel.read_number("/proc/sys/kernel/yama/ptrace_scope").value_or(0) == 0, "debuggers may attach",
        "note",
        "jobtop cannot show lines of Python, R or Java, what a blocked process waits for, or its stack, and gdb cannot "
        "attach, since " +
            explain_trace_refusal(kernel));
  check(
      "perf", PerfEvent::open(kernel, self, kOneSnapshot) != nullptr, "running threads can be sampled without a stop",
      "note",
      fmt::format(
          "perf events are forbidden (kernel.perf_event_paranoid is {}), so MPI% is unknown, Doing and jobtop profile "
          "see compiled code and Java only while they are blocked, and jobtop stacks stops their running threads "
          "for a moment; ask your site for 2 or less, and for no seccomp filter on perf_event_open",
          trim(kernel.read("/proc/sys/kernel/perf_event_paranoid").value_or("absent"))));
  for (const auto& [program, loss] : {std::pair(debugger, "g and jobtop gdb need it; load its module"),
                                      {"gdbserver", "only jobtop gdbserver needs it"}}) {
    const auto path = find_program(program);
    check(program, path.has_value(), path.value_or(""), "note", fmt::format("not found; {}", loss));
  }
  return text;
}

}  // namespace jobtop
