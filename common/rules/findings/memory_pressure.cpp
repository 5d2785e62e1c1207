// Memory is nearly full, or the job already waits for it.

#include <fmt/format.h>
#include <algorithm>

#include "common/model/average.hpp"
#include "common/rules/memory_forecast.hpp"
#include "common/rules/memory_limits.hpp"
#include "common/rules/rule_list.hpp"

namespace jobtop {
namespace {

constexpr RuleSetting kMemoryPercent{"memory_percent", 1, 100};
constexpr RuleSetting kCriticalMemoryPercent{"critical_memory_percent", 1, 100};
constexpr RuleSetting kMemoryStallPercent{"memory_stall_percent", 1, 100};
constexpr float kLeastFaultsPerSecond = 50;
constexpr Bytes kLeastSwappedBytes = 16 * kMiB;
// Bytes a second: beside a measured stall, and where none can be measured.
constexpr float kLeastRefaultsInStall = kMiB;
constexpr float kLeastRefaultsAlone = 4 * kMiB;
// With the cache.
constexpr Percent kFullPercent = 90;
// The largest processes are the cause if they hold one part in this many.
constexpr Bytes kLeastShareOfCulprits = 3;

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
  const bool faulting = faults >= input.with_hysteresis(kMemoryPressure, kLeastFaultsPerSecond);
  const auto refaults = memory.refault_bytes_per_second.value_or(0);
  const auto stall = memory.stall_percent.value_or(0);
  if (faulting && swapped >= kLeastSwappedBytes) {
    return fmt::format("swaps: {} is swapped out, and {:.0f} pages a second are fetched back", spoken_bytes(swapped),
                       faults);
  }
  if (stall >= input.with_hysteresis(kMemoryPressure, input.limits[kMemoryStallPercent]) &&
      (faulting || refaults >= kLeastRefaultsInStall)) {
    return fmt::format("stalls {:.0f}% of the time while the kernel reclaims its memory", stall);
  }
  // Without pressure files: mapped pages are evicted and faulted in again, while the job is at its limit.
  const bool full = memory.limit_bytes && memory.used_bytes && memory.cache_bytes &&
                    percent_of(*memory.used_bytes + *memory.cache_bytes, *memory.limit_bytes) >= kFullPercent;
  if (!memory.stall_percent && full && faulting && refaults >= kLeastRefaultsAlone) {
    return fmt::format("thrashes: it reads {}/s of evicted pages again", spoken_bytes(double{refaults}));
  }
  return "";
}

// The process that keeps reading back the pages of a mapped file that does not fit; or null.
const ProcessState* mapper_of_large_file(const NodeState& node, const MemoryLimit& limit) {
  const auto found = std::find_if(node.processes.begin(), node.processes.end(), [&](const ProcessState& process) {
    return process.major_faults_per_second >= kLeastFaultsPerSecond * kHysteresis && process.inspection &&
           process.inspection->mapped_bytes > std::max(limit.headroom(), limit.limit_bytes / 4);
  });
  return found == node.processes.end() ? nullptr : &*found;
}

std::optional<Finding> find_memory_pressure(const RuleInput& input) {
  const auto& memory = input.node.memory;
  if (!memory.tightest_limit || input.node.processes.empty()) return std::nullopt;
  const auto& limit = *memory.tightest_limit;
  const auto percent = limit.used_percent();
  const auto thrashing = describe_thrashing(input);
  if (percent < input.with_hysteresis(kMemoryPressure, input.limits[kMemoryPercent], kLevelHysteresis) &&
      thrashing.empty()) {
    return std::nullopt;
  }

  const auto used = memory.used_bytes.value_or(0);
  const auto shared = memory.shared_bytes.value_or(0);
  const bool mostly_shared = shared > used / 2;
  const bool mostly_unused = limit.is_address_space && used < limit.used_bytes / 2;
  const bool mostly_others = !limit.is_address_space && used < limit.used_bytes / 2;
  const auto* mapper = thrashing.empty() ? nullptr : mapper_of_large_file(input.node, limit);
  // While most of the limit is cache, the size of no process is the cause.
  const bool mostly_cache = limit.used_bytes + memory.swap_bytes.value_or(0) < limit.limit_bytes / 2;
  const bool blames_none = mostly_shared || mostly_unused || mostly_others || mostly_cache;
  const auto culprits = mapper != nullptr ? Processes{mapper}
                        : blames_none     ? Processes()
                                          : largest_processes(input.node);
  const auto severity = percent >= input.limits[kCriticalMemoryPercent] ? Severity::kCritical : Severity::kWarning;
  auto finding = finding_about(kMemoryPressure, severity, culprits);
  const auto level = fmt::format("{} of {} ({:.0f}% of {})", spoken_bytes(limit.used_bytes),
                                 spoken_bytes(limit.limit_bytes), percent, limit.name());
  finding.summary = thrashing.empty() ? "memory is nearly full: " + level : "the job " + thrashing;
  finding.evidence = fmt::format(
      "{} cannot be dropped, which leaves {}.{}", level, spoken_bytes(limit.headroom()),
      memory.cache_bytes ? fmt::format(" Another {} of cache is not counted.", spoken_bytes(*memory.cache_bytes)) : "");
  if (limit.is_address_space && limit.used_bytes > used) {
    finding.evidence = fmt::format("One process has mapped {}, and that counts although the job uses only {}.", level,
                                   spoken_bytes(used));
  }
  const auto needed = limit.used_bytes + memory.swap_bytes.value_or(0);
  const bool is_unmet = !thrashing.empty() && needed < unmet_need(limit).bytes;
  finding.need.memory = is_unmet ? unmet_need(limit) : MemoryNeed{limit, needed};
  if (mapper != nullptr) {
    const auto file = mapper->inspection.value_or(Inspection());
    finding.cause = fmt::format("{} maps {} of {}, which does not fit, so its pages are read again and again.",
                                describe(*mapper), spoken_bytes(file.mapped_bytes), file.mapped_file);
    finding.need.memory = {limit, needed + file.mapped_bytes};
  } else if (mostly_others) {
    finding.cause = fmt::format("Processes outside the job hold most of it; the job has {}.", spoken_bytes(used));
    finding.remedy = input.advice().escape_memory_neighbours;
    finding.need.memory.reset();
  } else if (mostly_shared) {
    finding.cause =
        fmt::format("{} is in shared memory or tmpfs (/dev/shm, perhaps /tmp), which counts against the limit.",
                    spoken_bytes(shared));
    finding.remedy = "Delete files in /dev/shm once used, or write them to disk.";
  } else if (!culprits.empty() && private_bytes(*culprits.front()) * culprits.size() > used / kLeastShareOfCulprits) {
    finding.cause = fmt::format("{} hold{} about {}{}.", name_processes(culprits), is_plural(culprits) ? "" : "s",
                                spoken_bytes(private_bytes(*culprits.front())), is_plural(culprits) ? " each" : "");
  }
  // A request that fits the present would not last.
  if (const auto growth = forecast_memory(input); growth && growth->is_trusted) {
    std::tie(finding.remedy, finding.need.memory) = std::tie(growth->remedy, growth->need);
  }
  finding.weight = percent;
  return finding;
}

}  // namespace

const Rule kMemoryPressure{.id = FindingKind{2},
                           .name = "memory-pressure",
                           .of_many = "are short of memory",
                           .settings = {&kMemoryPercent, &kCriticalMemoryPercent, &kMemoryStallPercent},
                           .explains = {Symptom::kKernelTime, Symptom::kIoTime},
                           .check_node = find_memory_pressure};

}  // namespace jobtop
