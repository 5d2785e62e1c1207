#include "common/rules/node_summary.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "common/base/strings.hpp"
#include "common/model/average.hpp"
#include "common/rules/quiet_ranks.hpp"
#include "common/rules/rule.hpp"

namespace jobtop {
namespace {

// Of a quiet time, a rank must have spent this much in its present way, or half, to be judged by that.
constexpr Seconds kSteadyTime = 10;

void add_quiet_rank(RankGroup& group, QuietRank rank, const Thresholds& limits) {
  const auto same = std::find_if(group.quiet.begin(), group.quiet.end(), [&](const QuietRank& other) {
    return quiet_class_of(other, limits) == quiet_class_of(rank, limits);
  });
  if (same == group.quiet.end()) return group.quiet.push_back(std::move(rank));
  // The latest to fall quiet speaks, so that its duration holds for all.
  if (rank.duration < same->duration) std::swap(*same, rank);
  same->alike |= rank.alike;
}

bool shares_a_core(const NodeState& node, const ProcessState& process) {
  constexpr Percent kLeastWait = 10;
  constexpr Percent kBusySibling = 50;
  const auto* own = node.cpu(process.last_cpu.value_or(IdSet::kMaxId));
  const auto is_busy_sibling = [&](const CpuState& cpu) {
    return cpu.core == own->core && cpu.id != own->id && cpu.busy_percent >= kBusySibling;
  };
  return percent_of(process.wait_percent.value_or(0), process.demand()) >= kLeastWait ||
         (own != nullptr && process.threads.size() == 1 &&
          std::any_of(node.cpus.begin(), node.cpus.end(), is_busy_sibling));
}

// MPI over TCP reads and writes too, so there must be a sign of a file.
bool moves_data(const ProcessState& process) {
  constexpr float kLeastBytesPerSecond = 512 * kKiB;
  // gloo's own traffic looks like a little of that all the time.
  constexpr Percent kLeastIoBesideGloo = 20;
  if (process.uses_mpi && is_collective_library(process.mpi_library) &&
      process.time.value_or(TimeSplit())[Activity::kIo] < kLeastIoBesideGloo) {
    return false;
  }
  const bool has_file =
      process.time.value_or(TimeSplit())[Activity::kIo] >= 1 ||
      (process.inspection && !(process.inspection->written_file.empty() && process.inspection->io_file.empty()));
  return has_file && process.io_bytes_per_second() >= kLeastBytesPerSecond;
}

// Returns whether it has one.
bool note_gpu(const NodeState& node, const ProcessState& process, RankGroup& group) {
  constexpr Percent kUnderfed = 75;
  constexpr Percent kFull = 90;
  const auto* gpu = node.gpu_of(process);
  if (gpu == nullptr || !gpu->busy_percent) return false;
  const auto rank = process.rank.value_or(0);
  if (gpu->busy_percent < kUnderfed) group.with_underfed_gpu.insert(rank);
  if (gpu->busy_percent < kFull) return true;
  (gpu->power_watts && gpu->power_watts < gpu->power_limit_watts.value_or(0) / 2 ? group.with_waiting_gpu
                                                                                 : group.with_full_gpu)
      .insert(rank);
  return true;
}

// `members` are in the order of their ranks.
void describe_work(const NodeState& recent, const Processes& members, RankGroup& group) {
  constexpr Percent kMuchSleep = 25;
  std::optional<std::uint32_t> fewest_samples;
  std::optional<Percent> most_work;
  std::optional<Seconds> parked_for;
  std::map<std::string_view, std::size_t> writers;
  const auto& first = *members.front()->program;
  group.common_command = first.command.empty() ? 0 : stable_hash(first.command, stable_hash(first.directory)) | 1U;
  for (const auto* process : members) {
    const auto rank = process->rank.value_or(0);
    const auto split = process->time.value_or(TimeSplit());
    const bool has_gpu = note_gpu(recent, *process, group);
    const bool is_training = has_gpu || (process->uses_mpi && is_collective_library(process->mpi_library));
    if (process->uses_mpi) group.library = process->mpi_library;
    parked_for = std::min(parked_for.value_or(kEndless), waits_for_peers(*process) ? process->still_for : 0);
    // A training rank that sleeps waits for its data, and holds up the others as much as if it computed.
    const auto idle = is_training
                          ? split[Activity::kGpu]
                          : split[Activity::kSleep] +
                                (process->threads.empty() ? split[Activity::kThreads] + split[Activity::kIo] : 0);
    // Its main thread may wait for orders while others work. Those of OpenMP work only with it.
    const auto in_threads = process->barrier_percent || is_training
                                ? 0
                                : split[Activity::kComputing] * static_cast<float>(process->threads.size());
    const auto work =
        process->time && process->mpi_percent
            ? std::optional(std::clamp(std::max(100 - *process->mpi_percent - idle, in_threads), 0.0F, 100.0F))
            : std::nullopt;
    group.work.push_back(work ? static_cast<std::uint8_t>(std::lround(*work)) : kUnknownWork);
    if (work && (process->uses_mpi || has_gpu) && process->demand() >= kBusyRank) {
      fewest_samples = std::min(fewest_samples.value_or(UINT32_MAX), process->sample_count);
    }
    if (moves_data(*process)) group.moving_data.insert(rank);
    if (idle >= kMuchSleep && !is_training) group.sleepers.insert(rank);
    if (shares_a_core(recent, *process)) group.sharing_cores.insert(rank);
    if (process->program->command != first.command || process->program->directory != first.directory) {
      group.common_command = 0;
    }
    if (!process->inspection) continue;
    ++writers[process->inspection->written_file];
    if (group.inspected && work <= most_work) continue;
    most_work = work;
    group.inspected = {
        rank, process->id.pid, process->name, process->rank_source, process->mpi_library, *process->inspection};
  }
  group.sample_count = fewest_samples.value_or(0);
  group.parked_for = parked_for.value_or(0);
  if (!group.inspected) return;
  // Only what the job's rules read, to keep a summary small.
  auto& found = group.inspected->found;
  found.kernel_call = found.io_file = found.mapped_file = "";
  if (members.front()->uses_mpi || (members.size() > 1 && writers[found.written_file] < 2)) found.written_file.clear();
}

void add_times(const NodeState& recent, NodeSummary& summary) {
  std::set<Pid> masters;
  for (const auto& process : recent.processes) {
    if (process.is_worker && process.demand() >= kBusyThreadDemand) masters.insert(process.ppid);
  }
  MeanSplit mean;
  std::optional<Seconds> youngest;
  for (const auto& process : recent.processes) {
    const bool is_busy = process.demand() >= kBusyThreadDemand && process.state != kDepartedState;
    if (is_busy) youngest = std::min(youngest.value_or(process.age), process.age);
    if (!process.time || !(summary.groups.empty() || process.is_worker ? is_busy : process.leads_rank)) continue;
    // Unless it is a rank that does its own work, one that mostly waits is a helper.
    mean.add(*process.time, process.leads_rank && !masters.contains(process.id.pid) ? 1 : process.demand() / 100);
    ++summary.timed_count;
  }
  summary.time = mean.mean();
  summary.work_age = youngest.value_or(0);
}

void add_sleep(const NodeState& node, NodeSummary& summary) {
  // One that is this much older than its sleep has woken before.
  constexpr Seconds kStartUp = 10;
  constexpr float kLongestPollingPause = 601;
  std::optional<Seconds> least;
  for (const auto& process : node.processes) {
    if (is_launcher_name(process.name) || process.state == 'Z') continue;
    const auto asleep_for = asleep_time(process).value_or(summary.inactive_for);
    least = std::min(least.value_or(asleep_for), asleep_for);
    const auto* sleeper = has_role(process.name, ProgramRole::kPause) ? node.find(process.ppid) : &process;
    const bool has_timer = process.blocker && (process.blocker->kind == BlockerKind::kTimer ||
                                               process.blocker->kind == BlockerKind::kEvents);
    const bool has_woken = has_timer && sleeper != nullptr && sleeper->age > asleep_for + kStartUp;
    const auto timeout = process.blocker ? process.blocker->timeout : std::nullopt;
    summary.wakes_on_timer = summary.wakes_on_timer || (timeout ? *timeout <= kLongestPollingPause : has_woken);
  }
  summary.asleep_for = least.value_or(summary.inactive_for);
}

std::vector<MpiStay> stays_in_mpi(const Processes& members) {
  constexpr std::size_t kMostCalls = 8;
  // A few may not have been sampled yet.
  const auto unseen =
      std::count_if(members.begin(), members.end(), [](auto* process) { return process->mpi_call.empty(); });
  if (8 * unseen > std::ssize(members)) return {};
  std::vector<MpiStay> stays;
  for (const auto* process : members) {
    if (process->mpi_call.empty()) continue;
    auto same = std::find_if(stays.begin(), stays.end(), [&](auto& stay) { return stay.call == process->mpi_call; });
    if (same == stays.end() && stays.size() == kMostCalls) return {};
    if (same == stays.end()) same = stays.insert(same, {process->mpi_call, {}, process->in_mpi_call_for});
    same->ranks.insert(process->rank.value_or(0));
  }
  return stays;
}

std::vector<RankGroup> group_ranks(const NodeState& node, const NodeState& recent, const NodeHistory& history,
                                   const Thresholds& limits) {
  std::vector<RankGroup> groups;
  std::map<std::uint32_t, Processes> members;
  for (const auto& [key, rank] : rank_activities(node)) {
    if (groups.empty() || groups.back().launch_id != key.first) groups.push_back({.launch_id = key.first});
    auto& group = groups.back();
    group.ranks.insert(key.second);
    members[key.first].push_back(recent.find(rank.leader->id.pid));
    const auto found = history.quiet_ranks.find(key);
    if (found == history.quiet_ranks.end()) {
      if (rank.leader->cpu_percent || node.gpu_may_be_busy()) group.busy.insert(key.second);
      continue;
    }
    // A rank that dozes on and off is slow, however it is caught.
    const auto& quiet = found->second;
    const bool dozes =
        quiet.how <= IdleState::kInTimedSleep && quiet.same_way_for < std::min(quiet.quiet_for / 2, kSteadyTime);
    const auto how = dozes ? IdleState::kSlow : quiet.how;
    const auto& process = rank.held != nullptr ? *rank.held : *rank.leader;
    add_quiet_rank(group,
                   {key.second,
                    process.id.pid,
                    how,
                    how == IdleState::kSlow ? quiet.quiet_for : quiet.same_way_for,
                    rank.cpu_percent,
                    rank.leader->uses_mpi,
                    process.wchan,
                    {key.second}},
                   limits);
  }
  for (auto& group : groups) {
    describe_work(recent, members[group.launch_id], group);
    group.mpi_calls = stays_in_mpi(members[group.launch_id]);
    std::stable_sort(group.quiet.begin(), group.quiet.end(), [](const auto& a, const auto& b) {
      return std::pair(a.how, a.duration) > std::pair(b.how, b.duration);
    });
  }
  return groups;
}

std::vector<std::uint8_t> pool_load(const NodeState& node) {
  std::vector<Percent> loads;
  for (const auto& cpu : node.cpus) {
    if (cpu.allocated && cpu.busy_percent) loads.push_back(*cpu.busy_percent);
  }
  std::vector<std::uint8_t> buckets(std::min(loads.size(), kLoadBuckets));
  for (std::size_t bucket = 0; bucket < buckets.size(); ++bucket) {
    const auto from = bucket * loads.size() / buckets.size();
    const auto to = (bucket + 1) * loads.size() / buckets.size();
    Percent sum = 0;
    for (auto index = from; index < to; ++index) sum += loads[index];
    buckets[bucket] = static_cast<std::uint8_t>(sum / static_cast<float>(to - from));
  }
  return buckets;
}

}  // namespace

NodeSummary summarise(const NodeState& node, const NodeState& recent, const NodeHistory& history,
                      const Thresholds& limits) {
  constexpr Seconds kLeastGrowthSpan = 2;
  NodeSummary summary;
  summary.process_count = static_cast<std::uint32_t>(node.processes.size());
  summary.cpu_count =
      node.granted_cpus > 0 ? node.granted_cpus : static_cast<std::uint32_t>(node.allocated_cpus().size());
  summary.core_count = node.granted_cores();
  summary.load_buckets = pool_load(node);
  summary.all_stopped = !node.processes.empty();
  for (const auto& process : node.processes) {
    if (process.wait_percent) summary.wait_percent = summary.wait_percent.value_or(0) + *process.wait_percent;
    const bool is_shell = is_wrapper_name(process.name) && process.step != "batch";
    if (!is_one_of(process.step, {"", "extern", "interactive", kOutsideStep}) && !is_shell) {
      summary.has_batch_work = true;
    }
    if (process.rank) summary.has_batch_work = true;
    if (is_launcher_name(process.name) || has_role(process.name, ProgramRole::kRemoteShell)) {
      summary.newest_launch = std::max(summary.newest_launch, process.id.start_ticks);
    }
    if (process.state != 'T' && !is_wrapper_name(process.name) && !is_launcher_name(process.name)) {
      summary.all_stopped = false;
    }
  }
  summary.all_stopped = summary.all_stopped && std::any_of(node.processes.begin(), node.processes.end(),
                                                           [](auto& p) { return p.state == 'T'; });
  summary.groups = group_ranks(node, recent, history, limits);
  add_times(recent, summary);
  summary.working = job_demand(recent) >= kWorkingDemand ||
                    (recent.gpu_may_be_busy() && recent.gpu_problem.empty() && !node.processes.empty());
  summary.staging = is_staging(recent);
  summary.empty_for = history.empty.duration();
  summary.inactive_for = history.inactive.duration();
  add_sleep(node, summary);
  summary.spinning_for = history.spinning.duration();
  summary.gpus_spin_for = history.gpus_spin.duration();
  summary.ever_had_processes = history.ever_had_processes;
  if (const auto growth = history.memory.steady_growth(node, kLeastGrowthSpan); growth && !growth->growers.empty()) {
    if (const auto* grower = node.find(growth->growers.front().pid)) summary.growing_rank = grower->rank;
    summary.growth_bytes_per_second = static_cast<float>(growth->growers.front().bytes_per_second);
  }
  return summary;
}

NodeReport abridge(const NodeReport& report) {
  constexpr std::size_t kMostNamedProcesses = 4;
  constexpr std::size_t kMostCommandBytes = 60;
  const auto& all = report.state.processes;
  std::set<Pid> outliers;
  const auto keep_extreme = [&](auto figure) {
    const auto found = std::max_element(all.begin(), all.end(), [&](const auto& a, const auto& b) {
      return std::pair(a.leads_rank, figure(a)) < std::pair(b.leads_rank, figure(b));
    });
    if (found != all.end()) outliers.insert(found->id.pid);
  };
  keep_extreme([](const ProcessState& process) { return process.wait_percent; });
  keep_extreme([](const ProcessState& process) { return -process.demand(); });
  keep_extreme([](const ProcessState& process) { return process.rss_bytes; });
  // Enough to follow the most telling wait, on this node and to the next.
  constexpr int kMostWaiters = 3;
  const auto waiter = std::max_element(all.begin(), all.end(), [](const auto& a, const auto& b) {
    const auto kind = [](const ProcessState& process) {
      return process.blocker && process.still_for > 0 && !is_launcher_name(process.name) ? process.blocker->kind
                                                                                         : BlockerKind::kOther;
    };
    return says_more(kind(b), kind(a));
  });
  const auto* link = waiter == all.end() || report.summary.working ? nullptr : &*waiter;
  for (int count = 0; count < kMostWaiters && link != nullptr && link->blocker; ++count) {
    outliers.insert(link->id.pid);
    link = report.state.find(link->blocker->holder);
  }

  NodeReport brief{report.state, false, report.summary, report.findings};
  brief.state.cpus = std::vector<CpuState>();
  if (report.state.doing) {
    auto doing = *report.state.doing;
    doing.groups.resize(std::min(doing.groups.size(), kMostNamedProcesses));
    for (auto& group : doing.groups) group.processes.resize(std::min(group.processes.size(), kMostNamedProcesses));
    doing.slow_builds.clear();
    brief.state.doing = std::move(doing);
  }
  // Where each rank has a log of its own, the first rank's speaks for all that have nothing amiss.
  const auto& groups = report.summary.groups;
  const bool speaks = !report.state.log_paths.empty() ||
                      std::any_of(groups.begin(), groups.end(), [](auto& group) { return group.ranks.contains(0); });
  if (!speaks) brief.state.progress.reset();
  if (!speaks && brief.state.log && !brief.state.log->ends_in_error) brief.state.log.reset();
  brief.state.neighbours.clear();
  brief.state.resources.clear();
  brief.state.local_scratch.clear();
  std::erase_if(brief.state.file_systems, [](const FileSystemState& system) { return !system.read_bytes_per_second; });
  std::erase_if(brief.state.processes, [&](const auto& process) { return !outliers.contains(process.id.pid); });
  brief.state.processes.shrink_to_fit();
  for (auto& process : brief.state.processes) {
    process.threads.clear();
    process.inspection.reset();
    process.connections.resize(std::min(process.connections.size(), kMostNamedProcesses));
    process.program =
        std::make_shared<const Program>(Program{.command = process.program->command.substr(0, kMostCommandBytes)});
  }
  for (auto& gpu : brief.state.gpus) {
    gpu = {.id = gpu.id.substr(0, kShortGpuId),
           .busy_percent = gpu.busy_percent,
           .memory_used_bytes = gpu.memory_used_bytes,
           .memory_total_bytes = gpu.memory_total_bytes,
           .power_watts = gpu.power_watts,
           // That nobody has opened it.
           .users = gpu.users && gpu.users->empty() ? gpu.users : std::nullopt,
           .clock_mhz = gpu.clock_mhz,
           .fault = gpu.fault};
  }
  for (auto& finding : brief.findings) {
    finding.processes.resize(std::min(finding.processes.size(), kMostNamedProcesses));
  }
  return brief;
}

}  // namespace jobtop
