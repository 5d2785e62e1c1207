// idle-cores, io-stall and outside-job.
#include <fmt/format.h>

#include <algorithm>

#include "common/model/average.hpp"
#include "common/model/busy_threads.hpp"
#include "common/rules/rule.hpp"

namespace jobtop {
namespace {

// How long half the cores must have been idle. The processes' own CPU time reaches back to before we looked.
Seconds idle_duration(const RuleInput& input, const Processes& busy) {
  const auto& node = input.node;
  Seconds youngest = busy.empty() ? 0 : busy.front()->age;
  for (const auto* process : busy) youngest = std::min(youngest, process->age);
  Seconds oldest = 0;
  for (const auto& process : node.processes) oldest = std::max(oldest, process.age);
  const auto lifelong = unused_cores(node, percent_of(node.job_cpu_time, oldest));
  const bool always_so = percent_of(lifelong, node.granted_cores()) >= input.limits.idle_cores_percent;
  const auto watched = input.history.many_idle_cores.duration();
  return always_so && watched > 0 ? std::max(watched, youngest) : watched;
}

// Why a healthy job might leave its cores idle; empty if no reason shows.
std::string excuse_for_idleness(const RuleInput& input, Seconds duration) {
  const auto& node = input.node;
  const auto& memory = node.memory;
  if (is_staging(node)) return "The job is mostly moving data.";
  if (memory.used_bytes && memory.limit_bytes && *memory.used_bytes > *memory.limit_bytes / 2 &&
      node.granted_cores() > 1) {
    const auto per_cpu = [](const auto& process) { return process.program->variable("SLURM_MEM_PER_CPU").has_value(); };
    if (std::any_of(node.processes.begin(), node.processes.end(), per_cpu)) {
      return "The job may hold these CPUs for their memory.";
    }
  }
  if (!input.history.quiet_ranks.empty() && duration < 10 * input.limits.idle_seconds) {
    return "Some ranks wait for the others.";
  }
  return "";
}

}  // namespace

void find_idle_cores(const RuleInput& input, Findings& findings) {
  const auto& node = input.node;
  const auto explained = [](const Finding& finding) {
    return rebinding_helps(finding.kind) || finding.kind == FindingKind::kOomKill ||
           finding.kind == FindingKind::kCpuThrottled || finding.kind == FindingKind::kIoStall;
  };
  if (!input.under_slurm() || node.gpu_may_be_busy() || std::any_of(findings.begin(), findings.end(), explained)) {
    return;
  }
  const auto demand = job_demand(node);
  const auto idle = unused_cores(node, demand);
  const auto cores = node.granted_cores();
  if (demand < input.with_hysteresis(FindingKind::kIdleCores, 40) ||
      percent_of(idle, cores) < input.limits.idle_cores_percent / 2) {
    return;
  }

  const auto threads = busy_threads_of(node);
  const auto busy = threads.processes();
  const auto duration = idle_duration(input, busy);
  const auto excuse = excuse_for_idleness(input, duration);
  const bool lasting = duration >= input.limits.idle_seconds && excuse.empty();
  auto finding = finding_about(FindingKind::kIdleCores, lasting ? Severity::kWarning : Severity::kInfo, busy);
  const auto used = cores - idle;
  finding.summary =
      fmt::format("{} of {} {} nothing{}", idle, counted(cores, "allocated core"), idle == 1 ? "does" : "do",
                  lasting ? fmt::format(", and for {} now", spoken_duration(duration)) : "");
  finding.evidence =
      fmt::format("The job keeps {:.1f} CPUs busy here, through {}.", demand / 100, name_processes(busy));
  const auto* first = busy.empty() ? nullptr : busy.front();
  const auto each = cores / std::max<std::size_t>(1, busy.size());
  if (!excuse.empty()) {
    finding.cause = excuse;
  } else if (busy.size() > 1 && threads.most_threads() == 1) {
    finding.cause =
        fmt::format("Only {} workers run, each with one busy thread.", std::min<std::size_t>(busy.size(), used));
  } else if (first != nullptr) {
    finding.cause = fmt::format("{} runs {}.", first->name, counted(threads.most_threads(), "busy thread"));
  }
  finding.remedy = fmt::format(
      "Start {} workers or ranks here{}; or ask for only {} on this node (--cpus-per-task, --ntasks-per-node).", cores,
      each > threads.most_threads() ? fmt::format(", or export OMP_NUM_THREADS={} if the program is threaded", each)
                                    : "",
      counted(used, "core"));
  finding.weight = static_cast<float>(idle);
  findings.push_back(std::move(finding));
}

void find_io_stalls(const RuleInput& input, Findings& findings) {
  constexpr Seconds kLeastDuration = 2.5;
  Processes blocked;
  Seconds longest = 0;
  Seconds motionless = 0;
  for (const auto& [id, entry] : input.history.blocked) {
    const auto* process = input.node.find(id.pid);
    if (process == nullptr || entry.duration < kLeastDuration) continue;
    blocked.push_back(process);
    longest = std::max(longest, entry.duration);
    motionless = std::max(motionless, entry.motionless.duration());
  }
  if (blocked.empty()) return;
  const auto severity = motionless >= input.limits.stall_seconds ? Severity::kWarning : Severity::kInfo;
  auto finding = finding_about(FindingKind::kIoStall, severity, blocked);
  const auto& wchan = blocked.front()->wchan;
  finding.summary = fmt::format("{} {} been blocked in the kernel (state D) for {}", name_processes(blocked),
                                is_plural(blocked) ? "have" : "has", spoken_duration(longest));
  finding.evidence = fmt::format(
      "In state D at every sample{}, and {}.", wchan.empty() ? "" : ", in " + wchan,
      motionless >= kLeastDuration ? "moving no data for " + spoken_duration(motionless) : "still moving data");
  for (const auto& [prefix, system] : {std::pair("nfs", "an NFS"),
                                       {"rpc_", "an NFS"},
                                       {"ptlrpc", "a Lustre"},
                                       {"ll_", "a Lustre"},
                                       {"osc_", "a Lustre"},
                                       {"cxi", "a GPFS"},
                                       {"request_wait_answer", "a FUSE"}}) {
    if (wchan.starts_with(prefix)) finding.cause = fmt::format("It waits for {} server.", system);
  }
  finding.remedy = fmt::format(
      "Check the file system under {}; if it hangs, send this finding to your site's support. Node-local scratch "
      "avoids it.",
      blocked.front()->program->directory.empty() ? "its files" : blocked.front()->program->directory);
  finding.weight = static_cast<float>(longest);
  findings.push_back(std::move(finding));
}

void find_outside_processes(const RuleInput& input, Findings& findings) {
  Processes outside;
  Percent load = 0;
  for (const auto& process : input.node.processes) {
    if (!process.is_outside() || process.demand() < 20 || process.state == kDepartedState) continue;
    outside.push_back(&process);
    load += process.cpu_percent.value_or(0);
  }
  if (outside.empty()) return;
  auto finding = finding_about(FindingKind::kOutsideJob, Severity::kInfo, outside);
  finding.summary =
      fmt::format("{} run{} on this node outside the job", name_processes(outside), is_plural(outside) ? "" : "s");
  finding.evidence =
      fmt::format("They are yours and use {:.1f} CPUs, but Slurm does not confine, count or end them.", load / 100);
  const auto source = outside.front()->rank_source;
  if (source != RankSource::kNone) {
    finding.cause = fmt::format("{} started them through a remote shell.",
                                source == RankSource::kPMatlab ? "pMatlab" : "The launcher");
  }
  finding.remedy = "Start remote processes with srun rather than ssh, or ask your site for pam_slurm_adopt.";
  findings.push_back(std::move(finding));
}

}  // namespace jobtop
