// The system call that a thread sits in, from /proc/PID/task/TID/syscall. The thread does not notice.
#pragma once

#include <array>

#include "collector/kernel/kernel.hpp"

namespace jobtop {

// Older headers lack these numbers, which are the same on every architecture.
inline constexpr long kIoUringEnterCall = 426;
inline constexpr long kPidfdOpenCall = 434;
inline constexpr long kPidfdGetfdCall = 438;
inline constexpr long kEpollPwait2Call = 441;
#ifdef __x86_64__
inline constexpr long kStatxCall = 332;
#else
inline constexpr long kStatxCall = 291;
#endif

struct BlockedCall {
  // -1 for a thread that is blocked outside any call, as in a page fault or a stop.
  long number = -1;
  std::array<std::uint64_t, 6> arguments{};
  std::uint64_t stack_pointer = 0;
  std::uint64_t program_counter = 0;
  bool operator==(const BlockedCall&) const = default;
};

// Neither is set if the thread has gone, or the kernel refuses: reading this takes the permission to trace.
struct ThreadActivity {
  bool is_running = false;
  std::optional<BlockedCall> blocked;
};
ThreadActivity parse_thread_activity(std::string_view text);
ThreadActivity read_thread_activity(Kernel& kernel, Pid pid, Pid tid);

}  // namespace jobtop
