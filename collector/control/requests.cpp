#include "collector/control/requests.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "collector/kernel/cgroup_files.hpp"
#include "collector/kernel/proc_files.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

struct Rebound {
  // Nothing if no thread was moved.
  std::optional<Binding> previous;
  std::string problem;
};

Rebound set_thread_masks(Kernel& kernel, const Binding& binding) {
  constexpr int kMostPasses = 4;
  const Pid pid = binding.process.pid;
  Binding previous{binding.process, kernel.affinity(pid).value_or(CpuSet()), {}};
  std::set<Pid> done;
  std::string problem;
  bool changed = false;
  // A thread born meanwhile may have inherited the old mask.
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const auto done_before = done.size();
    for (const auto& entry : kernel.list_numbers(process_path(pid, "task"))) {
      const Pid tid = entry.number;
      const auto old_mask = kernel.affinity(tid);
      if (!done.insert(tid).second || !old_mask) continue;
      if (pass == 0 && *old_mask != previous.cpus) previous.threads.push_back({tid, *old_mask});
      const auto own =
          std::find_if(binding.threads.begin(), binding.threads.end(), [&](auto& mask) { return mask.tid == tid; });
      if (set_affinity(tid, own != binding.threads.end() ? own->cpus : binding.cpus)) {
        changed = true;
      } else if (errno != ESRCH) {
        problem = last_error();
      }
    }
    if (done.size() == done_before) break;
  }
  return {changed ? std::optional(std::move(previous)) : std::nullopt, problem};
}

}  // namespace

std::optional<int> signal_named(std::string_view name) {
  for (const auto& [known, number] : {std::pair("TERM", SIGTERM),
                                      {"KILL", SIGKILL},
                                      {"INT", SIGINT},
                                      {"HUP", SIGHUP},
                                      {"QUIT", SIGQUIT},
                                      {"ABRT", SIGABRT},
                                      {"USR1", SIGUSR1},
                                      {"USR2", SIGUSR2},
                                      {"STOP", SIGSTOP},
                                      {"CONT", SIGCONT}}) {
    if (name == known) return number;
  }
  return std::nullopt;
}

ActionReply send_signals(Kernel& kernel, const SignalRequest& request) {
  ActionReply reply{.id = request.id};
  for (const auto& process : request.processes) {
    if (process.pid <= 0 || !read_stat_of(kernel, process)) {
      reply.problems.push_back(fmt::format("PID {} has gone", process.pid));
    } else if (kill(process.pid, signal_named(request.signal).value_or(-1)) != 0) {
      reply.problems.push_back(fmt::format("PID {}: {}", process.pid, last_error()));
    }
  }
  return reply;
}

ActionReply apply_bindings(Kernel& kernel, const RebindRequest& request) {
  const CgroupMounts mounts(kernel.read(process_path(kernel.own_pid(), "mountinfo")).value_or(""));
  ActionReply reply{.id = request.id};
  for (const auto& binding : request.bindings) {
    const Pid pid = binding.process.pid;
    if (!read_stat_of(kernel, binding.process)) {
      reply.problems.push_back(fmt::format("PID {} has gone", pid));
      continue;
    }
    auto [previous, problem] = set_thread_masks(kernel, binding);
    // The kernel narrows a mask to the cpuset without a word.
    const auto allowed =
        read_cpuset(kernel, mounts.locate(kernel.read(process_path(pid, "cgroup")).value_or(""), "cpuset"));
    if (allowed && !allowed->contains(binding.cpus)) {
      problem = fmt::format("a cpuset, such as its step's, confines it to CPUs {}; use the remedy at the next run",
                            allowed->abridged());
    }
    if (previous) reply.previous.push_back(std::move(*previous));
    if (!problem.empty()) reply.problems.push_back(fmt::format("PID {}: {}", pid, problem));
  }
  return reply;
}

}  // namespace jobtop
