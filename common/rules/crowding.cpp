// oversubscribed, cpu-contention and cpu-throttled: workers wait although no better placement would help.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/base/strings.hpp"
#include "common/model/average.hpp"
#include "common/model/busy_threads.hpp"
#include "common/rules/rule.hpp"

namespace jobtop {
namespace {

Percent foreign_load(const NodeState& node, const CpuSet& cpus) {
  Percent load = 0;
  for (const auto& cpu : node.cpus) {
    if (cpus.contains(cpu.id)) load += std::max(0.0F, cpu.busy_percent.value_or(0) - cpu.job_percent.value_or(0));
  }
  return load;
}

// The variables that ask for several threads: "OMP_NUM_THREADS=4".
std::vector<Variable> thread_requests(const ProcessState& process) {
  std::vector<Variable> requests;
  for (const auto& variable : process.program->variables) {
    if (variable.name.ends_with("_NUM_THREADS") && variable.value != "1") requests.push_back(variable);
  }
  return requests;
}

void advise_on_threads(const BusyThreads& threads, std::size_t cpus, std::size_t processes, Finding& finding) {
  const auto each = std::max<std::size_t>(1, cpus / processes);
  const auto workers = threads.processes();
  const auto* threaded = *std::max_element(workers.begin(), workers.end(),
                                           [](auto* a, auto* b) { return a->threads.size() < b->threads.size(); });
  std::vector<std::string> set;
  std::vector<std::string> exports{fmt::format("OMP_NUM_THREADS={}", each)};
  for (const auto& request : thread_requests(*threaded)) {
    set.push_back(fmt::format("{}={}", request.name, request.value));
    if (request.name != "OMP_NUM_THREADS") exports.push_back(fmt::format("{}={}", request.name, each));
  }
  const bool limited = threaded->program->variable("OMP_NUM_THREADS").has_value();
  if (set.empty() && limited) {
    finding.remedy =
        fmt::format("Set {}'s own thread option to {}; OMP_NUM_THREADS=1 does not limit it.", threaded->name, each);
    return;
  }
  if (set.empty()) {
    for (const auto* name : {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"}) {
      exports.push_back(fmt::format("{}={}", name, each));
    }
  }
  finding.cause = fmt::format("{} {} {} busy threads{} on {}: {}.", counted(processes, "process"),
                              processes == 1 ? "runs" : "run", threads.most_threads(), processes == 1 ? "" : " each",
                              counted(cpus, "CPU"), set.empty() ? "no variable limits the threads" : join(set, ", "));
  finding.remedy = fmt::format("Before the launch: export {}{}", join(exports, " "),
                               set.empty() ? ", or set the program's own thread option." : "");
}

Finding describe_oversubscription(const RuleInput& input, const BusyThreads& threads) {
  const auto cpus = threads.cpus().size();
  const auto processes = threads.processes();
  // Short-lived processes were not all there at once.
  const bool some_departed =
      std::any_of(processes.begin(), processes.end(), [](auto* process) { return process->state == kDepartedState; });
  const auto thread_count =
      some_departed ? static_cast<std::size_t>(std::lround(threads.wanted_cpus())) : threads.workers().size();
  auto finding = finding_about(FindingKind::kOversubscribed, Severity::kWarning, processes);
  finding.summary = fmt::format("{} busy threads share {}, and wait {:.0f}% of the time", thread_count,
                                counted(cpus, "CPU"), threads.wait_share());
  finding.evidence =
      fmt::format("{} want{} {:.1f} CPUs and get{} {:.1f} on {}; no allocated core is idle.", name_processes(processes),
                  is_plural(processes) ? "" : "s", threads.wanted_cpus(), is_plural(processes) ? "" : "s",
                  threads.cpu_percent() / 100, name_cpus(threads.cpus()));
  const auto at_once = std::max<std::size_t>(1, std::min(processes.size(), thread_count));
  if (threads.most_threads() > 1) {
    advise_on_threads(threads, cpus, at_once, finding);
  } else {
    finding.cause = fmt::format("{} busy processes run at once on {}.", at_once, counted(cpus, "CPU"));
  }
  if (at_once > cpus) {
    finding.remedy +=
        fmt::format("{}Run at most {} at a time (the pool size, -j or -np){}.", finding.remedy.empty() ? "" : " ", cpus,
                    input.under_slurm() ? fmt::format(", or ask Slurm for {} CPUs on this node", at_once) : "");
  }
  finding.weight = threads.wait_share();
  return finding;
}

Finding describe_contention(const RuleInput& input, const BusyThreads& threads) {
  const auto& node = input.node;
  const auto processes = threads.processes();
  auto finding = finding_about(FindingKind::kCpuContention, Severity::kWarning, processes);
  finding.summary =
      fmt::format("{} wait{} {:.0f}% of the time because other processes use {}", name_processes(processes),
                  is_plural(processes) ? "" : "s", threads.wait_share(), name_cpus(threads.cpus()));
  finding.evidence =
      fmt::format("The job wants {:.1f} CPUs there and gets {:.1f}; work that is not the job's takes {:.1f}.",
                  threads.wanted_cpus(), threads.cpu_percent() / 100, foreign_load(node, threads.cpus()) / 100);
  std::vector<std::string> names;
  for (const auto& other : node.neighbours) {
    names.push_back(
        fmt::format("{} (PID {}, user id {}) at {:.0f}%", other.name, other.pid, other.uid, other.cpu_percent));
  }
  if (!names.empty()) finding.cause = fmt::format("Running on the same CPUs: {}.", join(names, ", "));
  finding.remedy = input.under_slurm() ? "Send this finding to your site's support; for the next run, sbatch "
                                         "--exclusive keeps other jobs off the node."
                                       : "Stop or renice the other processes, or run on other CPUs.";
  finding.weight = threads.wait_share();
  return finding;
}

}  // namespace

void find_throttling(const RuleInput& input, Findings& findings) {
  const auto& quota = input.node.quota;
  const auto least = input.with_hysteresis(FindingKind::kCpuThrottled, input.limits.throttled_percent);
  // The count of periods alone also rises when a quota is just enough.
  if (!quota || quota->throttled_percent < least || input.node.job_cpu_percent < 10 ||
      quota->throttled_seconds_per_second * 100 < input.limits.wait_percent * std::max(1.0F, quota->cpus) * 0.75F) {
    return;
  }
  auto finding = finding_about(FindingKind::kCpuThrottled, Severity::kWarning, busy_threads_of(input.node).processes());
  finding.summary = fmt::format("a quota of {:.3g} CPUs holds the job back in {:.0f}% of its periods", quota->cpus,
                                quota->throttled_percent);
  finding.evidence = fmt::format("The job gets {:.1f} CPUs, and loses {:.1f} CPU seconds every second to throttling.",
                                 input.node.job_cpu_percent / 100, quota->throttled_seconds_per_second);
  finding.cause =
      "A cgroup above these processes has a CPU quota (cpu.max). Containers and login nodes set one; Slurm does not.";
  finding.remedy =
      fmt::format("Have the quota raised (docker --cpus, systemd's CPUQuota), or run at most {:.0f} busy threads.",
                  std::max(1.0F, std::floor(quota->cpus)));
  finding.weight = quota->throttled_percent;
  findings.push_back(std::move(finding));
}

void find_crowding(const RuleInput& input, Findings& findings) {
  if (has_kind(findings, FindingKind::kCpuThrottled)) return;
  const auto& node = input.node;
  const auto is_piled = [&](const Worker& worker) {
    return std::any_of(findings.begin(), findings.end(), [&](const Finding& finding) {
      return rebinding_helps(finding.kind) &&
             (worker.process->state == kDepartedState ||
              std::count(finding.processes.begin(), finding.processes.end(), NodePid{"", worker.process->id.pid}) > 0);
    });
  };
  const auto all = busy_threads_of(node);
  const auto least_wait = std::min(input.with_hysteresis(FindingKind::kOversubscribed, input.limits.wait_percent),
                                   input.with_hysteresis(FindingKind::kCpuContention, input.limits.wait_percent));
  BusyThreads waiting;
  for (const auto& worker : all.workers()) {
    if (!is_piled(worker) && worker.thread->wait_percent.value_or(0) >= 2) waiting.add(worker);
  }
  const bool fits = all.wanted_cpus() < 1.25F * static_cast<float>(node.allocated_cpus().size());
  BusyThreads crowded;
  BusyThreads contended;
  for (const auto& cpus : connected_masks(waiting)) {
    const auto threads = all.within(cpus);
    // Ranks go at the pace of the slowest, so one that suffers badly is enough.
    const bool has_victim = std::any_of(threads.workers().begin(), threads.workers().end(), [&](const Worker& worker) {
      return worker.process->rank && worker.thread->cpu_percent >= 20 &&
             worker.thread->wait_percent >= 1.75F * least_wait;
    });
    if ((threads.wait_share() < least_wait && !has_victim) || threads.cpu_percent() < 10) continue;
    const bool too_many =
        threads.workers().size() > cpus.size() && threads.wanted_cpus() >= 1.25F * static_cast<float>(cpus.size());
    // Others must take enough to explain the wait.
    const auto missing = threads.wanted_cpus() * 100 - threads.cpu_percent();
    const bool pushed_out = foreign_load(node, too_many ? node.allocated_cpus() : cpus) >= std::max(20.0F, missing / 3);
    for (const auto& worker : threads.workers()) {
      if (too_many && !(fits && pushed_out)) {
        if (threads.wait_share() >= least_wait && free_cores(input, cpus).empty()) crowded.add(worker);
      } else if (pushed_out) {
        contended.add(worker);
      }
    }
  }
  if (!crowded.workers().empty()) findings.push_back(describe_oversubscription(input, crowded));
  if (!contended.workers().empty()) findings.push_back(describe_contention(input, contended));
}

}  // namespace jobtop
