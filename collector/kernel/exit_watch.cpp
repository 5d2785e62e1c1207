#include "collector/kernel/exit_watch.hpp"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <span>
#include <utility>

#include "collector/kernel/proc_files.hpp"
#include "collector/kernel/system_calls.hpp"

namespace jobtop {
namespace {

// The kernel gives the status only once the parent has collected it.
constexpr Seconds kStatusTimeout = 0.3;

// Linux 6.15's struct pidfd_info, which older headers lack.
struct PidfdInfo {
  std::uint64_t mask = 0;
  std::uint64_t cgroup_id = 0;
  std::array<std::uint32_t, 11> ids{};
  std::int32_t wait_status = 0;
};

std::optional<int> status_from_handle(int handle) {
  constexpr std::uint64_t kExitInfo = 1U << 3U;
  PidfdInfo info{.mask = kExitInfo};
  if (handle < 0 || ioctl(handle, _IOWR(0xFF, 11, PidfdInfo), &info) != 0 || (info.mask & kExitInfo) == 0) {
    return std::nullopt;
  }
  return info.wait_status;
}

void set_status(RankExit& rank, std::optional<int> wait_status) {
  if (wait_status && WIFSIGNALED(*wait_status)) rank.signal = WTERMSIG(*wait_status);
  if (wait_status && WIFEXITED(*wait_status)) rank.exit_code = WEXITSTATUS(*wait_status);
}

}  // namespace

ExitWatch::ExitWatch() : events_(epoll_create1(EPOLL_CLOEXEC)), oom_kills_(node_oom_kills()) {}

std::uint64_t ExitWatch::node_oom_kills() {
  return keyed_number(kernel_.read("/proc/vmstat").value_or(""), "oom_kill").value_or(0);
}

void ExitWatch::watch(const std::vector<RankExit>& ranks) {
  // A kill that no rank's end has followed for this long was somebody else's.
  constexpr Seconds kDyingTime = 10;
  if (steady_now() - oom_kills_read_at_ > kDyingTime) {
    oom_kills_ = std::max(oom_kills_, std::exchange(older_oom_kills_, node_oom_kills()));
    oom_kills_read_at_ = steady_now();
  }
  for (auto& entry : watched_) entry.second.is_listed = false;
  for (const auto& rank : ranks) {
    const auto [entry, is_new] = watched_.try_emplace(rank.process);
    auto& watched = entry->second;
    watched.is_listed = true;
    if (!watched.ended_at) watched.rank = rank;
    if (!is_new) continue;
    watched.handle.reset(static_cast<int>(syscall(kPidfdOpenCall, rank.process.pid, 0)));
    epoll_event event{EPOLLIN | EPOLLONESHOT, {.ptr = &watched}};
    if (!read_stat_of(kernel_, rank.process) ||
        epoll_ctl(events_.get(), EPOLL_CTL_ADD, watched.handle.get(), &event) != 0) {
      watched.handle.reset();
    }
  }
  std::erase_if(watched_, [&](const auto& entry) {
    if (entry.second.is_listed || entry.second.ended_at) return false;
    const auto stat = read_stat_of(kernel_, entry.first);
    return stat && stat->state != 'Z';
  });
}

void ExitWatch::note_end(Watched& watched, bool terminating) {
  watched.ended_at = steady_now();
  watched.rank.during_termination = terminating;
  if (const auto zombie = read_stat_of(kernel_, watched.rank.process)) {
    // The kernel shows 0 to those whom it will not tell.
    if (zombie->wait_status != 0) set_status(watched.rank, zombie->wait_status);
  }
}

Seconds ExitWatch::timeout() const {
  const bool waiting =
      std::any_of(watched_.begin(), watched_.end(), [](auto& entry) { return entry.second.ended_at.has_value(); });
  return waiting ? 0.02 : 1;
}

std::vector<RankExit> ExitWatch::collect(bool terminating) {
  std::array<epoll_event, 256> ready{};
  const auto count = std::max(0, epoll_wait(events_.get(), ready.data(), ready.size(), 0));
  for (const auto& event : std::span(ready).first(static_cast<std::size_t>(count))) {
    note_end(*static_cast<Watched*>(event.data.ptr), terminating);
  }
  std::vector<RankExit> exits;
  for (auto entry = watched_.begin(); entry != watched_.end();) {
    auto& watched = entry->second;
    auto& rank = watched.rank;
    if (!watched.handle && !watched.ended_at && (!watched.is_listed || kill(rank.process.pid, 0) != 0)) {
      note_end(watched, terminating);
    }
    if (watched.ended_at) set_status(rank, status_from_handle(watched.handle.get()));
    if (!watched.ended_at || (!rank.signal && !rank.exit_code && steady_now() - *watched.ended_at < kStatusTimeout)) {
      ++entry;
      continue;
    }
    rank.time = *watched.ended_at - steady_now();
    exits.push_back(std::move(rank));
    entry = watched_.erase(entry);
  }
  std::sort(exits.begin(), exits.end(), [](const auto& a, const auto& b) { return a.time < b.time; });
  // Each new kill on the node is put down to one rank at most.
  const auto kills = exits.empty() ? oom_kills_ : node_oom_kills();
  for (auto& exit : exits) {
    exit.with_oom_kill = oom_kills_ < kills && !exit.exit_code && exit.signal.value_or(SIGKILL) == SIGKILL;
    if (exit.with_oom_kill) ++oom_kills_;
  }
  return exits;
}

void ExitWatch::discount_oom_kill() { oom_kills_ = std::min(oom_kills_ + 1, node_oom_kills()); }

}  // namespace jobtop
