#include "viewer/advice/job_usage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/advice/scheduler_advice.hpp"
#include "common/base/strings.hpp"
#include "common/rules/engine.hpp"

namespace jobtop {
namespace {

// Too slowly for the rules to have seen it yet, but fast enough to use up the margin before the job ends.
bool creeps(const JobState& state, const Node& node) {
  constexpr Bytes kNoise = 2 * kMiB;
  constexpr double kMargin = 0.25;
  const auto used = node.report->state.memory.used_bytes.value_or(0);
  const auto gain = saturating_sub(used, node.demand.first_bytes.value_or(used));
  const auto span = std::max(1.0, node.reported_at - node.demand.first_at);
  const auto expected =
      static_cast<double>(used) + static_cast<double>(gain) / span * state.job.time_left().value_or(kEndless);
  return gain > kNoise && expected > (1 + kMargin) * static_cast<double>(node.demand.peak_bytes.value_or(0));
}

void add_node(const JobState& state, const Node& node, JobUsage& all) {
  const auto& report = *node.report;
  const auto& memory = report.state.memory;
  auto demand = node.demand;
  // A recording may predate what a node remembers.
  demand.note(report, node.reported_at);
  if (node.peak && node.peak->limit.scope == LimitScope::kJob) {
    demand.peak_bytes = std::max(demand.peak_bytes.value_or(0), node.peak->limit.used_bytes);
  }
  if (demand.peak_bytes > all.demand.peak_bytes) {
    all.demand.peak_bytes = demand.peak_bytes;
    all.demand.peak_source = demand.peak_source;
  }
  if (const auto& limit = memory.tightest_limit; limit && limit->scope == LimitScope::kJob && limit->parts > 0) {
    all.even_peak_bytes =
        std::max(all.even_peak_bytes, demand.peak_bytes.value_or(0) / limit->parts * state.job.held.memory_parts);
  }
  all.demand.process_bytes = std::max(all.demand.process_bytes, demand.process_bytes);
  all.demand.cpus = std::max(all.demand.cpus, demand.cpus);
  all.demand.ranks = std::max(all.demand.ranks, demand.ranks);
  all.demand.gpus = std::max(all.demand.gpus, report.state.gpu_problem.empty() ? demand.gpus : UINT32_MAX);
  all.node_gpus = std::max(all.node_gpus, static_cast<std::uint32_t>(report.state.gpus.size()));
  if (memory.limit_bytes < memory.node_total_bytes) all.memory_limit = std::max(all.memory_limit, memory.limit_bytes);
  all.node_ram = std::max(all.node_ram, memory.node_total_bytes);
  all.is_growing = all.is_growing || report.summary.growth_bytes_per_second > 0 || creeps(state, node);
  all.projected_bytes =
      std::max(all.projected_bytes, static_cast<double>(memory.used_bytes.value_or(0)) +
                                        report.summary.growth_bytes_per_second * state.job.time_left().value_or(0));
  for (const auto& process : report.state.processes) {
    if (process.heap && process.heap->is_limit_stated && process.heap_to_come() > 0U) {
      all.is_growing = all.has_unfilled_heap = true;
    }
  }
  all.was_watched = true;
  const auto cpus = report.state.scheduler_cpus.value_or(report.summary.cpu_count);
  all.cpus += cpus;
  all.cpus_in_core = std::max(all.cpus_in_core, percent_of(cpus, report.summary.core_count) / 100);
  if (state.job.is_alive()) all.cpu_time = all.cpu_time.value_or(0) + report.state.job_cpu_time;
}

// A rank that is stuck or gone hides the standstill that it causes.
bool shows_standstill(const Finding& finding) {
  const auto kind = finding.kind;
  const bool is_by_rank =
      kind == kRankExit.id || (kind == kOddRank.id && finding.variant != FindingVariant::kMerelySlow);
  return kind == kStalled.id || kind == kIoStall.id || kind == kNoProgress.id ||
         (is_by_rank && finding.severity > Severity::kInfo);
}

std::string caution_about(const JobState& state, bool was_watched) {
  constexpr Seconds kLeastAge = 60;
  constexpr double kLeastShareOfTimeLimit = 0.02;
  const auto& job = state.job;
  if (!job.is_alive()) {
    return job.outcome == EndCause::kCompleted && !has_logged_error(state) ? "" : "the job did not run to its end";
  }
  if (job.elapsed.value_or(0) < std::max(kLeastAge, job.time_limit.value_or(0) * kLeastShareOfTimeLimit)) {
    return "the job has only just begun";
  }
  if (!was_watched || !state.absent_nodes().empty()) return "not every node reports";
  return std::any_of(state.findings.begin(), state.findings.end(), shows_standstill) ? "the job is stalled" : "";
}

}  // namespace

JobUsage usage_of_job(const JobState& state) {
  const auto& job = state.job;
  JobUsage all{.cpu_time = job.usage.cpu_time};
  for (const auto& node : state.nodes) {
    if (node.report) add_node(state, node, all);
  }
  const auto& usage = job.usage;
  // The kernel's own record covers all of the job's past, and tells cache apart.
  const bool kernel_knows_better = usage.may_include_cache && all.demand.peak_source != PeakSource::kProcesses &&
                                   job.is_alive() && state.absent_nodes().empty();
  if (usage.peak_bytes > all.demand.peak_bytes && !kernel_knows_better) {
    // A sum of RSS counts shared pages again and again, and can pass a limit that the kernel enforced.
    all.demand.peak_bytes = all.memory_limit ? std::min(usage.peak_bytes, all.memory_limit) : usage.peak_bytes;
    all.accounts_source =
        fmt::format("by {}'s readings{}{}", advice_for(job.scheduler).name,
                    usage.sampling_period > 0 ? ", taken every " + spoken_duration(usage.sampling_period) : "",
                    usage.may_include_cache ? ", which may include page cache" : "");
  }
  if (job.held.memory_bytes) all.memory_limit = job.held.memory_bytes;
  if (usage.grantable_bytes) all.node_ram = std::max(usage.grantable_bytes, all.memory_limit);
  if (job.held.cpus > 0) all.cpus = job.held.cpus;
  // It holds the hyperthreads of the cores that it asked for.
  if (usage.request.cpus > 0) {
    all.cpus_in_core = std::max(all.cpus_in_core, std::floor(percent_of(all.cpus, usage.request.cpus) / 100));
  }
  if (job.held.nodes > 0) all.node_gpus = std::max(all.node_gpus, divided_up(job.held.gpus, job.held.nodes));
  all.is_growing = job.is_alive() && (all.is_growing || has_kind(state.findings, kMemoryGrowth));
  all.caution = caution_about(state, all.was_watched);
  return all;
}

bool has_logged_error(const JobState& state) {
  return state.postmortem && (state.postmortem->ended_badly() || !state.postmortem->error.empty());
}

bool is_stuck(const JobState& state) {
  return state.job.is_alive() && std::any_of(state.findings.begin(), state.findings.end(), [](const Finding& finding) {
           return shows_standstill(finding) && finding.severity > Severity::kInfo;
         });
}

}  // namespace jobtop
