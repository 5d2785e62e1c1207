#include "collector/stacks/snapshot.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

namespace jobtop {
namespace {

std::optional<Snapshot> look_while_stopped(Kernel& kernel, const AddressSpace& space, Pid pid, Pid tid) {
  // On a crowded CPU a thread may wait long for its turn to stop.
  constexpr Seconds kStopTimeout = 2;
  // PTRACE_SEIZE sends no signal, so nothing is left pending whenever the tracer dies.
  if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0) return std::nullopt;
  const bool is_running = read_thread_activity(kernel, pid, tid).is_running;
  errno = EAGAIN;
  if (!is_running || ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) != 0) return std::nullopt;
  int status = 0;
  pid_t waited = 0;
  for (const auto deadline = steady_now() + kStopTimeout; waited == 0 && steady_now() < deadline; usleep(50)) {
    waited = waitpid(tid, &status, __WALL | WNOHANG);
  }
  if (waited != tid || !WIFSTOPPED(status)) return std::nullopt;
  std::optional<Snapshot> snapshot;
  if (const auto registers = registers_of_stopped_thread(tid)) {
    snapshot = {*registers, space.read(registers->values[kStackPointer].value_or(0), kSnapshotBytes)};
  }
  // A signal that arrived just then must still be delivered.
  const long intercepted = status >> 16 == 0 ? WSTOPSIG(status) : 0;
  ptrace(PTRACE_DETACH, tid, nullptr, intercepted);
  return snapshot;
}

}  // namespace

std::optional<Snapshot> snapshot_blocked(Kernel& kernel, const AddressSpace& space, Pid pid, Pid tid,
                                         const BlockedCall& call, std::size_t stack_bytes) {
  Snapshot snapshot{{.pc = call.program_counter}, space.read(call.stack_pointer, stack_bytes)};
  snapshot.registers.values[kStackPointer] = call.stack_pointer;
  return read_thread_activity(kernel, pid, tid).blocked == call ? std::optional(std::move(snapshot)) : std::nullopt;
}

std::optional<Snapshot> snapshot_by_stopping(Kernel& kernel, const AddressSpace& space, Pid pid, Pid tid) {
  std::optional<Snapshot> snapshot;
  int error = 0;
  // A thread that is not stopped cannot be detached from, but the kernel lets it go when its tracer's thread ends.
  std::thread([&] {
    snapshot = look_while_stopped(kernel, space, pid, tid);
    error = errno;
  }).join();
  errno = error;
  return snapshot;
}

}  // namespace jobtop
