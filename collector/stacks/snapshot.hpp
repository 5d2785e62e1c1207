// The registers and the top of the stack of a thread at one instant, in three ways.
#pragma once

#include "collector/kernel/system_calls.hpp"
#include "collector/stacks/address_space.hpp"

namespace jobtop {

struct Snapshot {
  Registers registers;
  // From the stack pointer up.
  std::string stack;
};

// Nothing if the thread has left `call` meanwhile.
std::optional<Snapshot> snapshot_blocked(Kernel& kernel, const AddressSpace& space, Pid pid, Pid tid,
                                         const BlockedCall& call);

// Stops the thread for some microseconds, and only if it is still running. Nothing, with errno set, otherwise.
std::optional<Snapshot> snapshot_by_stopping(Kernel& kernel, const AddressSpace& space, Pid pid, Pid tid);

// Has the kernel copy a snapshot the next time that it finds the thread running outside the kernel.
class PerfSnapshot {
 public:
  // Null, with errno set, if the kernel refuses. ENOMEM means that others must be closed first.
  static std::unique_ptr<PerfSnapshot> open(Pid tid);
  PerfSnapshot(Descriptor event, std::span<char> ring) : event_(std::move(event)), ring_(ring) {}
  PerfSnapshot(const PerfSnapshot&) = delete;
  PerfSnapshot& operator=(const PerfSnapshot&) = delete;
  ~PerfSnapshot();

  // Never waits.
  std::optional<Snapshot> take() const;

 private:
  Descriptor event_;
  std::span<char> ring_;
};

}  // namespace jobtop
