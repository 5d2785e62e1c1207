#include "common/rules/node_history.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

std::optional<IdleState> idle_state_of(const RankActivity& rank, bool gpu_may_be_busy) {
  if (rank.held != nullptr && rank.held->state == 'T') return IdleState::kStopped;
  if (rank.held != nullptr && rank.held->state == 't') return IdleState::kTraced;
  if (!rank.leader->cpu_percent || rank.demand >= kBusyRank) return std::nullopt;
  // A rank that moves data is working, and so is one that a file system keeps waking, as in a long fsync.
  const bool is_served = rank.held != nullptr && rank.held->still_for <= 0;
  if (rank.io_bytes_per_second >= kInactiveBytesPerSecond || is_served) return std::nullopt;
  const bool moves = rank.cpu_percent >= kInactiveCpu;
  if (rank.held != nullptr && !moves) return IdleState::kInKernel;
  if (gpu_may_be_busy) return std::nullopt;
  if (moves || rank.leader->still_for <= 0) return IdleState::kSlow;
  return contains(rank.leader->wchan, "nanosleep") ? IdleState::kInTimedSleep : IdleState::kAsleep;
}

float job_traffic(const NodeState& node) {
  float traffic = 0;
  for (const auto& process : node.processes) traffic += process.io_bytes_per_second();
  return traffic;
}

}  // namespace

std::map<RankKey, RankActivity> rank_activities(const NodeState& node) {
  std::map<RankKey, RankActivity> ranks;
  for (const auto& process : node.processes) {
    if (!process.rank || process.state == 'Z') continue;
    auto& rank = ranks[{process.launch_id, *process.rank}];
    rank.asleep_for = rank.leader == nullptr ? asleep_time(process) : std::min(rank.asleep_for, asleep_time(process));
    if (rank.leader == nullptr || process.leads_rank) rank.leader = &process;
    if (process.state == 'T' || process.state == 't' || (process.state == 'D' && rank.held == nullptr)) {
      rank.held = &process;
    }
    rank.cpu_percent += process.cpu_percent.value_or(0);
    rank.demand += process.demand();
    rank.io_bytes_per_second += process.io_bytes_per_second();
  }
  return ranks;
}

std::optional<Seconds> asleep_time(const ProcessState& process) {
  if (!process.idle_seconds) return std::nullopt;
  return process.uses_mpi ? process.still_for : *process.idle_seconds;
}

Percent job_demand(const NodeState& node) {
  Percent demand = node.job_cpu_percent;
  for (const auto& process : node.processes) {
    for (const auto& thread : process.threads) demand += thread.wait_percent.value_or(0);
  }
  return demand;
}

std::uint32_t unused_cores(const NodeState& node, Percent demand) {
  // A core that works more of the time is in use.
  constexpr float kIdleShare = 0.33F;
  const auto used = static_cast<std::uint64_t>(std::max(0.0F, std::ceil(demand / 100 - kIdleShare)));
  return static_cast<std::uint32_t>(saturating_sub(node.granted_cores(), used));
}

bool is_staging(const NodeState& node) {
  // Compression also moves megabytes a second, but at far more CPU time for each.
  constexpr float kLeastBytesPerPercent = 0.4F * kMiB;
  const auto traffic = job_traffic(node);
  return traffic >= kMiB && traffic >= node.job_cpu_percent * kLeastBytesPerPercent;
}

void NodeHistory::note_ranks(const NodeState& sample) {
  const auto ranks = rank_activities(sample);
  std::map<RankKey, Quiet> still_quiet;
  for (const auto& [key, rank] : ranks) {
    const auto how = idle_state_of(rank, sample.gpu_may_be_busy());
    if (!how) continue;
    auto quiet = quiet_ranks[key];
    quiet.same_way_for = (quiet.how == *how ? quiet.same_way_for : 0) + sample.interval;
    quiet.quiet_for += sample.interval;
    quiet.how = *how;
    if (*how != IdleState::kSlow) quiet.same_way_for = std::max(quiet.same_way_for, rank.asleep_for.value_or(0));
    quiet.quiet_for = std::max(quiet.quiet_for, quiet.same_way_for);
    still_quiet.emplace_hint(still_quiet.end(), key, quiet);
  }
  quiet_ranks = std::move(still_quiet);

  Bytes resident = 0;
  for (const auto& entry : ranks) resident += entry.second.leader->rss_bytes.value_or(0);
  const bool in_mpi =
      std::any_of(ranks.begin(), ranks.end(), [](const auto& rank) { return rank.second.leader->uses_mpi; });
  const bool frozen = std::exchange(spinning_memory_, resident) == resident && job_traffic(sample) == 0;
  spinning.note(in_mpi && frozen && quiet_ranks.empty() && !sample.gpu_may_be_busy(), sample.interval);
}

void NodeHistory::note(const NodeState& sample) {
  const auto interval = sample.interval;
  // mpirun starts a daemon on every node of the job, also where it places no rank.
  const bool is_empty = std::all_of(sample.processes.begin(), sample.processes.end(),
                                    [](const auto& process) { return is_launcher_name(process.name); });
  ever_had_processes = ever_had_processes || !is_empty;
  memory.note(sample);
  note_ranks(sample);
  empty.note(is_empty, interval);
  // One late tick must not break a streak, so a short interval is allowed the CPU time of a whole second.
  const auto cpu = sample.job_cpu_percent * std::min(1.0, interval);
  // Nor must a shell's sleep, whose start reads the headers of its libraries.
  constexpr double kStartingBytes = 32 * kKiB;
  const bool moves_data = job_traffic(sample) * interval >= kInactiveBytesPerSecond * interval + kStartingBytes;
  inactive.note(cpu < kInactiveCpu && !moves_data && !sample.gpu_may_be_busy(), interval);
}

}  // namespace jobtop
