// oom-kill, memory-pressure and memory-growth.
#include <fmt/format.h>

#include <algorithm>

#include "common/model/average.hpp"
#include "common/rules/job_rules.hpp"

namespace jobtop {
namespace {

Bytes private_bytes(const ProcessState& process) {
  return process.anonymous_bytes.value_or(process.rss_bytes.value_or(0));
}

// Those within half of the largest.
Processes largest_processes(const NodeState& node) {
  Bytes largest = 0;
  for (const auto& process : node.processes) largest = std::max(largest, private_bytes(process));
  Processes found;
  for (const auto& process : node.processes) {
    if (process.state != kDepartedState && private_bytes(process) > largest / 2) found.push_back(&process);
  }
  return found;
}

std::string ask_for_more(bool under_slurm, const MemoryLimit& limit, double needed_bytes) {
  const auto request = memory_request(needed_bytes);
  if (limit.scope == LimitScope::kStep) {
    return fmt::format("Give step {} more: srun --mem={}, or --mem=0 for all of the job's.", limit.step, request);
  }
  if (limit.scope == LimitScope::kJob) return fmt::format("Ask for more: sbatch --mem={}.", request);
  if (limit.scope == LimitScope::kCgroup) return fmt::format("Have the cgroup's limit raised to {}.", request);
  return under_slurm ? "Spread the job over more nodes (--nodes), or use nodes with more memory."
                     : "Run fewer processes here, or use a machine with more memory.";
}

// Why the job waits for memory; empty if it does not. Streaming through the page cache reclaims too, and is healthy.
std::string describe_thrashing(const RuleInput& input) {
  const auto& memory = input.node.memory;
  float faults = 0;
  Bytes swapped = 0;
  for (const auto& process : input.node.processes) {
    faults += process.major_faults_per_second.value_or(0);
    swapped += process.swap_bytes.value_or(0);
  }
  swapped = std::max(swapped, memory.swap_bytes.value_or(0));
  const bool faulting = faults >= input.with_hysteresis(FindingKind::kMemoryPressure, 50);
  const auto refaults = memory.refault_bytes_per_second.value_or(0);
  const auto stall = memory.stall_percent.value_or(0);
  if (faulting && swapped >= 16 * kMiB) {
    return fmt::format("swaps: {} is swapped out, and {:.0f} pages a second are fetched back", spoken_bytes(swapped),
                       faults);
  }
  if (stall >= input.with_hysteresis(FindingKind::kMemoryPressure, input.limits.memory_stall_percent) &&
      (faulting || refaults >= kMiB)) {
    return fmt::format("stalls {:.0f}% of the time while the kernel reclaims its memory", stall);
  }
  // Without pressure files: mapped pages are evicted and faulted in again, while the job is at its limit.
  const bool full = memory.limit_bytes && memory.used_bytes && memory.cache_bytes &&
                    percent_of(*memory.used_bytes + *memory.cache_bytes, *memory.limit_bytes) >= 90;
  if (!memory.stall_percent && full && faulting && refaults >= 4 * kMiB) {
    return fmt::format("thrashes: it reads {}/s of evicted pages again", spoken_bytes(double{refaults}));
  }
  return "";
}

}  // namespace

Finding describe_lack_of_room(const Node& node) {
  const auto limit = node.left_at_limit.value_or(MemoryLimit());
  Finding finding{.kind = FindingKind::kMemoryPressure,
                  .remedy = ask_for_more(false, limit, static_cast<double>(limit.limit_bytes))};
  for (const auto& last : node.report ? node.report->findings : Findings()) {
    if (last.kind == FindingKind::kMemoryPressure) finding = last;
  }
  finding.severity = Severity::kCritical;
  finding.summary = fmt::format("memory is full: {} of {} ({})", spoken_bytes(limit.used_bytes),
                                spoken_bytes(limit.limit_bytes), limit.name());
  finding.evidence = fmt::format("Only {} was left when jobtop last looked, so it stays away from the node.",
                                 spoken_bytes(limit.headroom()));
  return finding;
}

void find_oom_kills(const RuleInput& input, Findings& findings) {
  const auto& memory = input.node.memory;
  const auto kills = saturating_sub(memory.oom_kills.value_or(0), memory.unclaimed_oom_kills);
  if (kills == 0) return;
  auto finding = finding_about(FindingKind::kOomKill, Severity::kCritical, {});
  const auto limit =
      memory.tightest_limit.value_or(MemoryLimit{LimitScope::kJob, "", memory.limit_bytes.value_or(0), 0});
  finding.summary = fmt::format("the kernel has killed {} of the job for lack of memory", counted(kills, "process"));
  finding.evidence = fmt::format("The job's cgroup counts {}; {} is {}.", counted(kills, "OOM kill"), limit.name(),
                                 spoken_bytes(limit.limit_bytes));
  if (input.history.inactive.duration() > 0) {
    finding.evidence += " What is left does nothing, and may wait for ever for the dead process.";
  }
  finding.cause = "The job needed more memory than it was allowed.";
  finding.remedy = ask_for_more(input.under_slurm(), limit, 1.6 * static_cast<double>(limit.limit_bytes)) +
                   " How much it wanted is not known. Results of this run may be incomplete.";
  finding.weight = static_cast<float>(kills);
  findings.push_back(std::move(finding));
}

void find_memory_pressure(const RuleInput& input, Findings& findings) {
  const auto& memory = input.node.memory;
  if (!memory.tightest_limit || input.node.processes.empty()) return;
  const auto& limit = *memory.tightest_limit;
  const auto percent = limit.used_percent();
  const auto thrashing = describe_thrashing(input);
  if (percent < input.with_hysteresis(FindingKind::kMemoryPressure, input.limits.memory_percent, 0.98F) &&
      thrashing.empty()) {
    return;
  }

  const auto used = memory.used_bytes.value_or(0);
  const auto shared = memory.shared_bytes.value_or(0);
  const bool mostly_shared = shared > used / 2;
  const bool mostly_others = used < limit.used_bytes / 2;
  const auto culprits = mostly_shared || mostly_others ? Processes() : largest_processes(input.node);
  const auto severity = percent >= input.limits.critical_memory_percent ? Severity::kCritical : Severity::kWarning;
  auto finding = finding_about(FindingKind::kMemoryPressure, severity, culprits);
  const auto level = fmt::format("{} of {} ({:.0f}% of {})", spoken_bytes(limit.used_bytes),
                                 spoken_bytes(limit.limit_bytes), percent, limit.name());
  finding.summary = thrashing.empty() ? "memory is nearly full: " + level : "the job " + thrashing;
  finding.evidence = fmt::format(
      "{} cannot be dropped, which leaves {}.{}", level, spoken_bytes(limit.headroom()),
      memory.cache_bytes ? fmt::format(" Another {} of cache is not counted.", spoken_bytes(*memory.cache_bytes)) : "");
  const auto needed = limit.used_bytes + memory.swap_bytes.value_or(0);
  finding.remedy =
      ask_for_more(input.under_slurm(), limit,
                   static_cast<double>(thrashing.empty() ? needed : std::max(needed, limit.limit_bytes * 8 / 5)));
  if (mostly_others) {
    finding.cause = fmt::format("Processes outside the job hold most of it; the job has {}.", spoken_bytes(used));
    finding.remedy = input.under_slurm() ? "Tell your site's support; sbatch --exclusive keeps other jobs off the node."
                                         : "Stop other programs, or move to another machine.";
  } else if (mostly_shared) {
    finding.cause =
        fmt::format("{} is in shared memory or tmpfs (/dev/shm, perhaps /tmp), which counts against the limit.",
                    spoken_bytes(shared));
    finding.remedy = "Delete files in /dev/shm once used, or write them to disk. " + finding.remedy;
  } else if (!culprits.empty() && private_bytes(*culprits.front()) * culprits.size() > used / 3) {
    finding.cause = fmt::format("{} hold{} about {}{}.", name_processes(culprits), is_plural(culprits) ? "" : "s",
                                spoken_bytes(private_bytes(*culprits.front())), is_plural(culprits) ? " each" : "");
  }
  // A request that fits the present would not last.
  for (const auto& other : findings) {
    if (other.kind == FindingKind::kMemoryGrowth && other.severity > Severity::kInfo) finding.remedy = other.remedy;
  }
  finding.weight = percent;
  findings.push_back(std::move(finding));
}

void find_memory_growth(const RuleInput& input, Findings& findings) {
  constexpr Seconds kHorizonWithoutTimeLimit = 86400;
  // A climb is trusted to last this many times as long as it has been seen to.
  constexpr double kMostExtrapolation = 200;
  const auto& node = input.node;
  const auto growth = input.history.memory.steady_growth(node, input.limits.growth_seconds * 0.45);
  if (!growth || !node.memory.tightest_limit) return;
  const auto& limit = *node.memory.tightest_limit;
  const auto until_full = static_cast<double>(limit.headroom()) / growth->bytes_per_second;
  const auto time_left = input.facts.time_left;
  if (until_full >= time_left.value_or(kHorizonWithoutTimeLimit)) return;

  Processes growers;
  for (const auto& grower : growth->growers) {
    if (const auto* process = node.find(grower.pid)) growers.push_back(process);
  }
  auto severity = Severity::kInfo;
  if (growth->span >= std::max(input.limits.growth_seconds * 0.95, until_full / kMostExtrapolation)) {
    severity = until_full < 300 ? Severity::kCritical : Severity::kWarning;
  }
  auto finding = finding_about(FindingKind::kMemoryGrowth, severity, growers);
  const auto rate = spoken_bytes(growth->bytes_per_second) + "/s";
  finding.summary =
      fmt::format("{} grow{} {}, and will reach {} in about {}", growers.empty() ? "memory" : name_processes(growers),
                  growers.size() > 1 ? "" : "s", rate, limit.name(), spoken_duration(until_full));
  finding.evidence = fmt::format("Memory has risen steadily for {}, to {} of {}{}.", spoken_duration(growth->span),
                                 spoken_bytes(limit.used_bytes), spoken_bytes(limit.limit_bytes),
                                 time_left ? fmt::format("; the job has {} left", spoken_duration(*time_left)) : "");
  const auto ranks = rank_activities(node).size();
  std::string search;
  if (growth->shared_bytes_per_second > growth->bytes_per_second / 2) {
    finding.cause = "The growth is in shared memory or tmpfs (/dev/shm, perhaps /tmp).";
    search = "Look for files that pile up (du -sh /dev/shm/*), and delete them or write them to disk.";
  } else if (growers.empty()) {
    finding.cause = "No process's RSS shows it, so it is kernel memory, such as page tables or socket buffers.";
    search = "Look for mappings, pipes or sockets that are never closed.";
  } else {
    if (growers.size() < ranks) {
      finding.cause = fmt::format("Only {} grow{}, which points to a leak.", name_processes(growers),
                                  is_plural(growers) ? "" : "s");
    }
    search = fmt::format("Look for a leak in {} (heaptrack, or tracemalloc for Python).", growers.front()->name);
  }
  const auto needed = static_cast<double>(limit.used_bytes) + growth->bytes_per_second * time_left.value_or(0);
  const bool would_fit = time_left && needed < static_cast<double>(node.memory.node_total_bytes.value_or(0));
  finding.remedy = fmt::format("{} {}", search,
                               would_fit ? "Or is the growth meant? " + ask_for_more(input.under_slurm(), limit, needed)
                                         : "Save a checkpoint now; at this rate a larger --mem only delays the kill.");
  finding.weight = static_cast<float>(1 / (until_full + 1));
  findings.push_back(std::move(finding));
}

}  // namespace jobtop
