#include "collector/activity/mpi_stays.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "common/model/runtimes.hpp"

namespace jobtop {
namespace {

// A few samples in the C library are put down to the wrong caller.
constexpr Percent kOnlyMpi = 97;
constexpr Seconds kProfileSeconds = 1;
constexpr Seconds kFirstPause = 2;
constexpr Seconds kLongestPause = 120;

}  // namespace

std::map<Pid, std::string> sole_mpi_calls(const Profile& profile) {
  std::map<Pid, std::string> calls;
  for (const auto& stack : profile.stacks) {
    const auto& innermost = profile.frames[stack.frames.back()];
    const auto call = mpi_call_of(innermost);
    // Neither the kernel's time nor a stack that is cut short within MPI says that the call was left.
    if (call.empty() && (innermost.function == "[kernel]" || runtime_of(innermost) != Runtime::kOwn)) continue;
    std::string place;
    for (const auto number : stack.frames) {
      const auto& frame = profile.frames[number];
      if (!frame.file.empty()) place = fmt::format(" at {}:{}", frame.file, frame.line);
    }
    for (const auto& count : stack.counts) {
      const auto text = call.empty() ? "" : call + place;
      const auto entry = calls.try_emplace(profile.processes[count.process].pid, text).first;
      if (entry->second != text) entry->second.clear();
    }
  }
  std::erase_if(calls, [](const auto& entry) { return entry.second.empty(); });
  return calls;
}

void MpiStays::take(const Profile& profile) {
  auto calls = sole_mpi_calls(profile);
  if (calls.empty() || (!calls_.empty() && calls != calls_)) unmoved_since_ = now_;
  calls_ = std::move(calls);
}

void MpiStays::measure(NodeState& node, std::optional<Bytes> room) {
  now_ = node.time;
  std::vector<ProfileTarget> ranks;
  bool all_in_mpi = true;
  for (const auto& process : node.processes) {
    if (!process.leads_rank || !process.uses_mpi) continue;
    ranks.push_back({.id = process.id, .rank = process.rank, .threads = {process.id.pid}});
    all_in_mpi = all_in_mpi && process.mpi_percent >= kOnlyMpi;
  }
  if (!all_in_mpi || ranks.empty()) {
    in_mpi_since_.reset();
    calls_.clear();
    return;
  }
  if (!in_mpi_since_) in_mpi_since_ = unmoved_since_ = node.time - node.interval;
  if (node.time >= next_profile_at_ && worker_.event().fd < 0) {
    // The pause grows also from one spell in MPI to the next, or a job that often waits would be profiled often.
    pause_ = std::clamp(node.time - next_profile_at_ > kLongestPause ? 0 : 2 * pause_, kFirstPause, kLongestPause);
    next_profile_at_ = node.time + pause_;
    worker_.request({.duration = kProfileSeconds}, ranks, room);
  }
  for (auto& process : node.processes) {
    const auto call = calls_.find(process.id.pid);
    if (call == calls_.end()) continue;
    process.mpi_call = call->second;
    process.in_mpi_call_for = node.time - unmoved_since_;
  }
}

}  // namespace jobtop
