#include "collector/control/debuggee.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "collector/kernel/proc_files.hpp"
#include "collector/kernel/system_calls.hpp"
#include "collector/kernel/tracing.hpp"

namespace jobtop {
namespace {

// See "Interruption of system calls and library functions by stop signals" in signal(7).
enum class StopEffect : std::uint8_t { kFails, kMovesPart, kFailsWithTimeout };

struct FragileCall {
  long number;
  std::string_view name;
  StopEffect effect;
  // The argument that holds its MSG_ flags.
  std::optional<std::size_t> flags;
};

const std::initializer_list<FragileCall> kFragileCalls{
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, "epoll_wait", StopEffect::kFails},
#endif
    {SYS_epoll_pwait, "epoll_wait", StopEffect::kFails},
    {kEpollPwait2Call, "epoll_wait", StopEffect::kFails},
    {kIoUringEnterCall, "io_uring_enter", StopEffect::kFails},
    {SYS_rt_sigtimedwait, "sigtimedwait", StopEffect::kFails},
#ifdef SYS_semop
    {SYS_semop, "semop", StopEffect::kFails},
    {SYS_semtimedop, "semop", StopEffect::kFails},
#endif
    {SYS_io_getevents, "io_getevents", StopEffect::kFails},
    {SYS_write, "write", StopEffect::kMovesPart},
    {SYS_writev, "writev", StopEffect::kMovesPart},
    {SYS_sendto, "send", StopEffect::kMovesPart},
    {SYS_sendmsg, "sendmsg", StopEffect::kMovesPart},
    {SYS_sendmmsg, "sendmmsg", StopEffect::kMovesPart},
    {SYS_sendfile, "sendfile", StopEffect::kMovesPart},
    {SYS_read, "read", StopEffect::kFailsWithTimeout},
    {SYS_readv, "readv", StopEffect::kFailsWithTimeout},
    {SYS_recvfrom, "recv", StopEffect::kFailsWithTimeout, 3},
    {SYS_recvmsg, "recvmsg", StopEffect::kFailsWithTimeout, 2},
    {SYS_recvmmsg, "recvmmsg", StopEffect::kFailsWithTimeout, 3},
    {SYS_accept, "accept", StopEffect::kFailsWithTimeout},
    {SYS_accept4, "accept", StopEffect::kFailsWithTimeout},
    {SYS_connect, "connect", StopEffect::kFailsWithTimeout}};

// Before Linux 5.6 another process's socket cannot be asked, so it may have one.
bool may_have_timeout(Kernel& kernel, Pid pid, const BlockedCall& call) {
  const auto number = static_cast<int>(call.arguments[0]);
  if (!kernel.link_target(process_path(pid, fmt::format("fd/{}", number))).starts_with("socket:")) return false;
  const Descriptor process(static_cast<int>(syscall(kPidfdOpenCall, pid, 0)));
  const Descriptor socket(static_cast<int>(syscall(kPidfdGetfdCall, process.get(), number, 0)));
  timeval timeout{};
  socklen_t size = sizeof timeout;
  const int option = call.number == SYS_connect ? SO_SNDTIMEO : SO_RCVTIMEO;
  return getsockopt(socket.get(), SOL_SOCKET, option, &timeout, &size) != 0 || timeout.tv_sec > 0 ||
         timeout.tv_usec > 0;
}

std::string risk_to_call(Kernel& kernel, Pid pid, Pid tid, bool is_main) {
  const auto call = read_thread_activity(kernel, pid, tid).blocked;
  const auto* fragile = std::find_if(kFragileCalls.begin(), kFragileCalls.end(),
                                     [&](const FragileCall& known) { return call && known.number == call->number; });
  // A thread that is stopped already has had its call cut, and one in D is not woken.
  const char state = read_task_stat(kernel, thread_path(pid, tid, "stat")).value_or(TaskStat()).state;
  if (!call || fragile == kFragileCalls.end() || state != 'S') return "";
  const auto who = is_main ? "it" : fmt::format("its thread {}", tid);
  if (fragile->effect == StopEffect::kMovesPart ||
      (fragile->flags && (call->arguments.at(*fragile->flags) & MSG_WAITALL) != 0)) {
    return fmt::format("{} waits in {}, which a stop can cut short, so that data may be lost", who, fragile->name);
  }
  // Every MPI rank has helper threads in epoll_wait, and their event loops try again.
  if (!is_main || (fragile->effect == StopEffect::kFailsWithTimeout && !may_have_timeout(kernel, pid, *call))) {
    return "";
  }
  return fmt::format("it waits in {}, which a stop would cut short with EINTR", fragile->name);
}

// gdb reopens a program by its realpath(), which for /proc/PID/exe may be a namesake outside the container. The kernel
// can follow a path through a deleted folder and realpath() cannot, so gdb then keeps the path as it is.
std::string unresolvable_root() {
  static const Descriptor deleted = [] {
    std::string path = "/dev/shm/jobtop.XXXXXX";
    Descriptor folder(mkdtemp(path.data()) != nullptr ? open(path.c_str(), O_PATH | O_CLOEXEC) : -1);
    rmdir(path.c_str());
    return folder;
  }();
  return deleted ? process_path(getpid(), fmt::format("fd/{}/../../..", deleted.get())) : "";
}

}  // namespace

std::string risk_of_stopping(Kernel& kernel, Pid pid) {
  // Reading and writing files passes through state D all the time.
  constexpr int kLooksAtStateD = 10;
  const Pid main =
      living_thread_of(kernel, pid, read_task_stat(kernel, process_path(pid, "stat")).value_or(TaskStat()));
  std::vector<Pid> tids;
  for (const auto& entry : kernel.list_numbers(process_path(pid, "task"))) tids.push_back(entry.number);
  auto in_kernel = tids;
  for (int look = 0; look < kLooksAtStateD && !in_kernel.empty(); ++look) {
    if (look > 0) usleep(100'000);
    std::erase_if(in_kernel, [&](Pid tid) { return describe_kernel_wait(kernel, pid, tid).empty(); });
  }
  if (!in_kernel.empty()) {
    return fmt::format("it is {}, so gdb would hang until that call returns",
                       describe_kernel_wait(kernel, pid, in_kernel.front()));
  }
  for (const Pid tid : tids) {
    if (auto risk = risk_to_call(kernel, pid, tid, tid == main); !risk.empty()) return risk;
  }
  return "";
}

std::vector<std::string> attach_options(Kernel& kernel, Pid pid, Pid living_thread) {
  std::vector<std::string> options;
  const auto own = [&](std::string_view file) { return thread_path(pid, living_thread, file); };
  // gdb would enter the mount namespace, which takes a privilege, and would otherwise read our files of the same names.
  const bool is_contained = kernel.link_target(own("ns/mnt")) != kernel.link_target("/proc/self/ns/mnt");
  if (is_contained) options = {"-iex", "set sysroot " + own("root"), "-iex", "directory " + own("root")};
  if (is_contained || kernel.link_target(own("exe")).ends_with(" (deleted)")) {
    options.insert(options.end(), {"-iex", "set exec-file-mismatch off",
                                   "--se=" + (is_contained ? unresolvable_root() : "") + own("exe")});
  }
  options.insert(options.end(), {"-p", std::to_string(living_thread)});
  return options;
}

}  // namespace jobtop
