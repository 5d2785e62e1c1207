#include "collector/activity/mpi_stays.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "common/model/runtimes.hpp"

namespace jobtop {
namespace {

constexpr Seconds kFirstPause = 2;
constexpr Seconds kLongestPause = 120;

// What is known of its time so far shows work of its own, in any of its threads.
bool works(const ProcessState& process) {
  // A few samples in the C library are put down to the wrong caller, and so is a little of the kernel's time.
  constexpr Percent kMostOwnWork = 5;
  constexpr Percent kMostlyKnown = 50;
  const auto split = process.time.value_or(TimeSplit());
  const auto threads = static_cast<float>(std::max<std::size_t>(1, process.threads.size()));
  const auto own = (split[Activity::kComputing] + split[Activity::kIo]) * threads;
  return own > kMostOwnWork || process.mpi_percent.value_or(100) < kMostlyKnown;
}

}  // namespace

std::map<Pid, std::string> sole_mpi_calls(const Profile& profile) {
  std::map<Pid, std::string> calls;
  for (const auto& stack : profile.stacks) {
    const auto& innermost = profile.frames[stack.frames.back()];
    const auto call = mpi_call_of(innermost);
    // Neither the kernel's time nor a stack that is cut short within MPI says that the call was left.
    // Nor does a line of a script, if it could not be told which compiled code that had called.
    if (call.empty() &&
        (innermost.function == "[kernel]" || innermost.is_script() || runtime_of(innermost) != Runtime::kOwn)) {
      continue;
    }
    std::string place;
    for (const auto number : stack.frames) {
      const auto& frame = profile.frames[number];
      if (frame.line != 0 && frame.origin <= FrameOrigin::kUser) {
        place = fmt::format(" at {}:{}", frame.file, frame.line);
      }
    }
    for (const auto& count : stack.counts) {
      const auto text = call.empty() ? "" : call + place;
      const auto entry = calls.try_emplace(profile.processes[count.process].pid, text).first;
      if (entry->second != text) entry->second.clear();
    }
  }

  return calls;
}

void MpiStays::take(const Profile& profile) {
  has_seen_a_move_ = profile.stacks.empty();
  for (auto& [pid, call] : sole_mpi_calls(profile)) {
    const auto before = calls_.find(pid);
    has_seen_a_move_ = has_seen_a_move_ || call.empty() || (before != calls_.end() && before->second != call);
    calls_[pid] = std::move(call);
  }
  if (!has_seen_a_move_) return;
  unmoved_since_ = now_;
  calls_.clear();
}

std::vector<ProfileTarget> MpiStays::measure(NodeState& node, bool may_profile) {
  now_ = node.time;
  std::vector<const ProcessState*> ranks;
  bool any_sampled = false;
  for (const auto& process : node.processes) {
    if (!process.leads_rank || !process.uses_mpi || is_collective_library(process.mpi_library)) continue;
    ranks.push_back(&process);
    any_sampled = any_sampled || process.sample_count > 0 || process.mpi_percent;
  }
  if (!any_sampled || std::any_of(ranks.begin(), ranks.end(), [](auto* rank) { return works(*rank); })) {
    in_mpi_since_.reset();
    calls_.clear();
    has_seen_a_move_ = false;
    return {};
  }
  if (!in_mpi_since_) in_mpi_since_ = unmoved_since_ = node.time - node.interval;
  for (auto& process : node.processes) {
    const auto call = calls_.find(process.id.pid);
    if (call == calls_.end()) continue;
    process.mpi_call = call->second;
    process.in_mpi_call_for = node.time - unmoved_since_;
  }
  const bool lacks_calls = std::any_of(ranks.begin(), ranks.end(), [](auto* rank) { return rank->mpi_call.empty(); });
  node.awaits_mpi_calls = lacks_calls && !has_seen_a_move_;
  if (node.time < next_profile_at_ || !may_profile) return {};
  // The pause grows also from one spell in MPI to the next, or a job that often waits would be profiled often.
  pause_ = std::clamp(node.time - next_profile_at_ > kLongestPause ? 0 : 2 * pause_, kFirstPause, kLongestPause);
  next_profile_at_ = node.time + pause_;
  std::vector<ProfileTarget> targets;
  targets.reserve(ranks.size());
  for (const auto* rank : ranks) targets.push_back(profile_target(*rank, {rank->id.pid}));

  return targets;
}

}  // namespace jobtop
