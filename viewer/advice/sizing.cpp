#include "viewer/advice/sizing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/base/strings.hpp"
#include "common/rules/engine.hpp"
#include "common/rules/memory_limits.hpp"
#include "common/rules/time_request.hpp"
#include "viewer/advice/job_usage.hpp"

namespace jobtop {
namespace {

// Also behind a finding that would hide it.
bool may_starve_gpus(const JobState& state, const JobUsage& seen) {
  return has_kind(state.findings, kGpuStarved) ||
         (seen.node_gpus > 0 && (has_kind(state.findings, kImbalance) || has_kind(state.findings, kOddRank) ||
                                 has_kind(state.findings, kBadGpu)));
}

bool ran_out_of_memory(const JobState& state) {
  return has_kind(state.findings, kOomKill) || state.job.outcome == EndCause::kOutOfMemory ||
         state.job.had_oom_killed_step || (state.postmortem && state.postmortem->cause == EndCause::kOutOfMemory);
}

void size_memory(const JobState& state, const JobUsage& seen, Sizing& sizing) {
  // One reading at the start and none after it says nothing.
  constexpr double kLeastReadings = 2;
  const auto limit = seen.memory_limit;
  sizing.peak_bytes = seen.demand.peak_bytes;
  if (limit && ran_out_of_memory(state)) {
    sizing.memory_bytes =
        memory_to_request(kUnmetNeed * static_cast<double>(std::max(*limit, sizing.peak_bytes.value_or(0))));
    sizing.basis.push_back(
        fmt::format("Memory ran out at {}, so the need is unknown; this is a guess.", spoken_bytes(*limit)));
    if (seen.node_ram && sizing.memory_bytes > seen.node_ram) {
      sizing.memory_bytes = std::max(limit, seen.node_ram);
      sizing.basis.emplace_back("Its nodes have no more, so it may need larger ones, or more of them.");
    }
    return;
  }
  if (!sizing.peak_bytes) return;
  const auto& job = state.job;
  const bool is_undersampled = !seen.was_watched && job.elapsed < kLeastReadings * job.usage.sampling_period;
  // Its accounts may have only what was resident, or only a node's sum may count.
  const bool may_map_more = job.held.limits_address_space && (!seen.was_watched || job.held.nodes > 1);
  const auto caution = seen.is_growing   ? "it is still growing, so this may be too little"
                       : is_undersampled ? "the job was too short to be measured"
                       : may_map_more    ? "it may map more, which its limit counts too"
                                         : seen.caution;
  const auto from_nodes = seen.demand.peak_source;
  const bool may_be_cache =
      seen.accounts_source.empty() ? from_nodes == PeakSource::kCgroupWithCache : job.usage.may_include_cache;
  const auto source = !seen.accounts_source.empty()          ? seen.accounts_source
                      : from_nodes == PeakSource::kProcesses ? "among the processes that were seen"
                      : may_be_cache                         ? "by the kernel's record, which may include page cache"
                                                             : "by the kernel's record, without page cache";
  sizing.basis.push_back(fmt::format("{} peaked at {} on a node, {}{}.",
                                     job.held.limits_address_space && seen.was_watched ? "Address space" : "Memory",
                                     spoken_bytes(*sizing.peak_bytes), source,
                                     caution == seen.caution ? "" : ", but " + caution));
  auto request = memory_to_request(static_cast<double>(std::max(*sizing.peak_bytes, seen.even_peak_bytes)));
  if (!caution.empty() && !limit) return;
  if (!caution.empty()) request = std::max(request, limit.value_or(0));
  // Cache fills any limit, and a request beyond a node's RAM is refused.
  const bool cannot_rise = (may_be_cache && !seen.is_growing) || request > seen.node_ram.value_or(request);
  if (cannot_rise && limit) request = std::min(request, std::max(*limit, *sizing.peak_bytes));
  const bool will_run_out = std::any_of(state.findings.begin(), state.findings.end(), [](const Finding& finding) {
    return finding.kind == kMemoryGrowth.id && finding.severity > Severity::kInfo;
  });
  if (seen.is_growing && will_run_out && !seen.has_unfilled_heap) {
    const auto projected = memory_to_request(seen.projected_bytes);
    const bool fits = job.time_limit && projected <= seen.node_ram;
    if (fits) request = std::max(request, projected);
    sizing.basis.emplace_back(fits ? "This allows for that until the time limit." : "At that rate no request will do.");
  }
  sizing.memory_bytes = request;
}

void size_cpus(const JobState& state, const JobUsage& seen, Sizing& sizing) {
  // A job that uses more of its CPUs than this keeps them all.
  constexpr double kMostUseForCut = 0.5;
  // An average hides bursts, and a sample has noise.
  constexpr double kAverageMargin = 1.2;
  constexpr double kNoiseCpus = 0.3;
  const auto& job = state.job;
  if (seen.cpus == 0 || !seen.cpu_time || job.elapsed.value_or(0) <= 0) return;
  const auto nodes = std::max({1U, job.held.nodes, static_cast<std::uint32_t>(state.nodes.size())});
  const auto running_tasks = std::max({1U, job.usage.most_tasks, seen.demand.ranks});
  const auto asked_tasks = job.held.tasks > 0 ? job.held.tasks : job.usage.request.tasks;
  const auto tasks = asked_tasks > 0 ? asked_tasks : job.usage.most_tasks;
  const auto average = *seen.cpu_time / job.elapsed.value_or(1);
  const auto busy = std::max(average / nodes * kAverageMargin, double{seen.demand.cpus});
  const auto threads = std::max({1.0, std::ceil(busy - kNoiseCpus), static_cast<double>(seen.demand.ranks)});
  const auto node_cpus = static_cast<std::uint32_t>(std::min(std::ceil(threads * seen.cpus_in_core), 1e6));
  sizing.cpus = seen.cpus;
  if (tasks > 0 && seen.cpus % tasks == 0) sizing.task_cpus = seen.cpus / tasks;
  const bool may_lack_ranks = nodes > 1 && !job.is_alive() && advice_for(job.scheduler).accounts_miss_ssh;
  std::string if_one_process;
  if (seen.caution.empty() && !may_lack_ranks && !may_starve_gpus(state, seen) &&
      node_cpus <= kMostUseForCut * seen.cpus / nodes) {
    if (nodes == 1 && tasks == 0 && !seen.was_watched) {
      if_one_process = fmt::format(" Unless it runs a rank on each, {} would do.", node_cpus);
    } else if (nodes == 1 && running_tasks == 1) {
      sizing.cpus = sizing.task_cpus = node_cpus;
      sizing.needs_one_task = tasks != 1;
    } else if (tasks > 0) {
      sizing.task_cpus = divided_up(node_cpus, std::max(1U, tasks / nodes));
      sizing.cpus = tasks * *sizing.task_cpus;
    }
  }
  sizing.basis.push_back(fmt::format(
      "It kept {:.1f} of {} busy on average{}{}.{}", average, counted(seen.cpus, "CPU"),
      may_lack_ranks ? ", not counting any ranks that ssh started" : "",
      seen.was_watched ? fmt::format(", and wanted at most {:.1f} on a node while watched", seen.demand.cpus) : "",
      if_one_process));
  // No accounts show the ranks that mpirun starts on its own node.
  if (sizing.needs_one_task && !seen.was_watched) {
    sizing.basis.emplace_back("This takes it for one process; if it runs mpirun, keep a CPU for each rank.");
  }
}

void size_gpus(const JobUsage& seen, Sizing& sizing) {
  sizing.held_node_gpus = seen.node_gpus;
  if (seen.node_gpus == 0) return;
  // A job that has opened none may not have come to them yet.
  const bool cuts = seen.caution.empty() && seen.demand.gpus > 0 && seen.demand.gpus < seen.node_gpus;
  sizing.node_gpus = cuts ? seen.demand.gpus : seen.node_gpus;
  if (cuts) {
    sizing.basis.push_back(fmt::format("It opened at most {} of a node's {} GPUs.", seen.demand.gpus, seen.node_gpus));
  }
}

void size_time(const JobState& state, Sizing& sizing) {
  const auto& job = state.job;
  if (!job.elapsed) return;
  if (job.outcome == EndCause::kCompleted && !job.is_alive()) {
    if (has_logged_error(state)) return;
    const auto wanted = time_to_request(*job.elapsed);
    // More than it had may be more than its partition allows.
    sizing.time = job.time_limit >= job.elapsed ? std::min(wanted, job.time_limit.value_or(wanted)) : wanted;
    return;
  }
  const auto by_pace = [&](Seconds need, const std::string& source) {
    sizing.time = time_to_request(need);
    sizing.basis.push_back(fmt::format("At its pace the whole run takes {}, by {}.", spoken_duration(need), source));
  };
  const auto* progress = progress_of(state);
  const bool will_miss = std::any_of(state.findings.begin(), state.findings.end(), [](auto& finding) {
    return finding.kind == kTimeLimit.id && finding.severity > Severity::kInfo;
  });
  if (job.is_alive() && will_miss && progress != nullptr) {
    by_pace(*job.elapsed + progress->seconds_left.value_or(0), progress->source);
  } else if (job.is_alive() || job.outcome != EndCause::kTimeLimit) {
    return;
  } else if (state.postmortem && state.postmortem->needed_time) {
    by_pace(*state.postmortem->needed_time, state.postmortem->needed_time_source);
  } else {
    sizing.time = 2 * job.time_limit.value_or(*job.elapsed);
  }
  const auto longest = job.usage.request.longest_time;
  if (longest && longest < sizing.time) {
    sizing.time = std::max(longest, job.time_limit);
    sizing.basis.push_back(fmt::format(
        "{}ts partition allows only {}; if that is too little, restart from checkpoints or use another partition.",
        job.is_alive() ? "I" : "Time ran out, and i", clock_time(*longest)));
  } else if (!job.is_alive() && !(state.postmortem && state.postmortem->needed_time)) {
    sizing.basis.emplace_back("Time ran out, so the need is unknown; this is twice as much.");
  }
}

// Only what changes. A job's memory may come with its CPUs or GPUs, so with those it is always weighed anew.
std::string options_for(const JobInfo& job, Sizing request) {
  auto held = job.held;
  // Slurm's accounts count GPUs only where the site has asked for that.
  const auto& form = job.usage.request;
  if (held.gpus == 0) {
    held.gpus = form.gpu_bytes > 0
                    ? static_cast<std::uint32_t>(held.memory_bytes.value_or(0) * held.nodes / form.gpu_bytes)
                : form.gpu_cpus > 0 ? held.cpus / form.gpu_cpus
                                    : request.held_node_gpus * held.nodes;
  }
  if (job.scheduler == SchedulerKind::kNone || held.has_parts) return "";
  if (request.cpus >= held.cpus) request.cpus = request.task_cpus = std::nullopt;
  if (request.node_gpus >= divided_up(held.gpus, std::max(1U, held.nodes))) request.node_gpus.reset();
  if (request.time == job.time_limit) request.time.reset();
  const bool is_coupled = job.scheduler != SchedulerKind::kLsf && (request.cpus || request.node_gpus);
  if (request.memory_bytes == held.memory_bytes && !is_coupled) request.memory_bytes.reset();
  if (!request.memory_bytes && is_coupled) request.memory_bytes = held.memory_bytes;
  request.form = form;
  return join(advice_for(job.scheduler).options_for(request, held), " ");
}

Sizing size_by(const JobState& state, const JobUsage& seen) {
  Sizing sizing;
  if (state.job.phase == JobPhase::kPending) return sizing;
  size_memory(state, seen, sizing);
  size_cpus(state, seen, sizing);
  size_gpus(seen, sizing);
  size_time(state, sizing);
  if (!sizing.peak_bytes && !state.job.is_alive()) {
    const auto& problem = state.job.usage.problem;
    sizing.basis.push_back(fmt::format("Its use of memory{} is unknown{}.", seen.cpu_time ? "" : " and CPUs",
                                       problem.empty() ? "" : ", because " + problem));
  } else if (!seen.caution.empty() && !state.job.id.empty()) {
    sizing.basis.push_back(fmt::format("Nothing is cut, because {}.", seen.caution));
  }
  if (state.job.held.has_parts) {
    sizing.basis.emplace_back("Its parts have requests of their own, so no options are given.");
  }
  if (const auto task = std::max(seen.demand.process_bytes, state.job.usage.task_peak_bytes); task > 0) {
    sizing.task_bytes = memory_to_request(static_cast<double>(task));
  }
  if (!is_stuck(state)) sizing.options = options_for(state.job, sizing);
  const auto caveat = advice_for(state.job.scheduler).request_memory_caveat;
  if (contains(sizing.options, advice_for(state.job.scheduler).memory_option) && !caveat.empty() &&
      state.job.usage.request.memory == CountedBy::kUnknown) {
    sizing.basis.emplace_back(caveat);
  }
  return sizing;
}

}  // namespace

Sizing size_job(const JobState& state) { return size_by(state, usage_of_job(state)); }

Sizing size_array(const std::vector<const JobState*>& tasks) {
  const bool any_completed =
      std::any_of(tasks.begin(), tasks.end(), [](auto* task) { return task->job.outcome == EndCause::kCompleted; });
  Sizing all;
  std::size_t measured = 0;
  bool all_have_time = true;
  std::size_t started = 0;
  std::optional<Seconds> longest_whole;
  std::optional<Seconds> longest_broken;
  std::vector<std::string> largest_basis;
  for (const auto* task : tasks) {
    const auto& job = task->job;
    all_have_time = all_have_time && !job.is_alive();
    if (job.phase == JobPhase::kPending || (job.outcome == EndCause::kCancelled && job.elapsed == 0)) continue;
    ++started;
    auto seen = usage_of_job(*task);
    // Beside tasks that show a whole run, one that crashed or was cancelled only adds its peak.
    const bool broke_off = !job.is_alive() && job.outcome != EndCause::kTimeLimit && !ran_out_of_memory(*task);
    if (any_completed && broke_off) seen.caution.clear();
    auto own = size_by(*task, seen);
    if (own.peak_bytes) ++measured;
    if (!own.memory_bytes) own.memory_bytes = seen.memory_limit;
    if (!own.cpus && seen.cpus > 0) own.cpus = seen.cpus;
    if (own.memory_bytes > all.memory_bytes ||
        (own.memory_bytes == all.memory_bytes && own.peak_bytes > all.peak_bytes)) {
      largest_basis = own.basis;
      if (!largest_basis.empty()) largest_basis.front().insert(0, job.id + " needs most. ");
    }
    if (own.cpus > all.cpus) {
      std::tie(all.cpus, all.task_cpus, all.needs_one_task) = std::tie(own.cpus, own.task_cpus, own.needs_one_task);
    }
    all.peak_bytes = std::max(all.peak_bytes, own.peak_bytes);
    all.memory_bytes = std::max(all.memory_bytes, own.memory_bytes);
    all.task_bytes = std::max(all.task_bytes, own.task_bytes > 0 ? own.task_bytes : own.memory_bytes.value_or(0));
    all.node_gpus = std::max(all.node_gpus, own.node_gpus);
    all.held_node_gpus = std::max(all.held_node_gpus, own.held_node_gpus);
    all.time = std::max(all.time, own.time);
    auto& longest = own.time ? longest_whole : longest_broken;
    longest = std::max(longest, job.elapsed);
  }
  if (!all_have_time || longest_broken > longest_whole) all.time.reset();
  if (tasks.empty()) return all;
  all.basis = {fmt::format("This covers the {} that started and are still on record; the memory of {} was measured.",
                           counted(started, "task"), measured > 0 ? std::to_string(measured) : "none")};
  all.basis.insert(all.basis.end(), largest_basis.begin(), largest_basis.end());
  all.options = options_for(tasks.front()->job, all);
  return all;
}

std::optional<Efficiency> efficiency_of(const JobState& state) {
  const auto& job = state.job;
  if (job.is_alive() || job.id.empty()) return std::nullopt;
  const auto seen = usage_of_job(state);
  Efficiency used{.cpu_time = job.usage.cpu_time};
  if (used.cpu_time && seen.cpus > 0 && job.elapsed > 0) {
    used.cpu_percent = percent_of(*used.cpu_time, seen.cpus * job.elapsed.value_or(0));
  }
  if (seen.demand.peak_bytes && seen.memory_limit) {
    used.memory_percent = percent_of(*seen.demand.peak_bytes, *seen.memory_limit);
  }
  if (job.elapsed && job.time_limit) used.time_percent = percent_of(*job.elapsed, *job.time_limit);
  return used;
}

std::vector<std::string> sizing_lines(const JobState& state) {
  if (state.job.id.empty()) return {};
  std::vector<std::string> lines;
  if (const auto used = efficiency_of(state)) {
    const auto share = [](std::optional<Percent> percent) { return percent ? whole_number(percent) + "%" : "unknown"; };
    lines.push_back(fmt::format("Efficiency: CPU {}, memory {}, time {}", share(used->cpu_percent),
                                share(used->memory_percent), share(used->time_percent)));
  }
  const auto sizing = size_job(state);
  if (!sizing.options.empty()) lines.push_back("Next time: " + sizing.options);
  // Without options, the basis still says why a figure is unknown, or why no request would do.
  const bool has_ended_badly = state.job.outcome == EndCause::kTimeLimit || ran_out_of_memory(state);
  const bool tells = !sizing.options.empty() || (!lines.empty() && (!sizing.peak_bytes || has_ended_badly));
  if (tells && !sizing.basis.empty()) lines.push_back("  " + join(sizing.basis, " "));
  return lines;
}

}  // namespace jobtop
