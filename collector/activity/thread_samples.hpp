// From a thread's counters, and a few samples of where it is, to the split of its time.
#pragma once

#include "collector/activity/code_map.hpp"
#include "collector/kernel/system_calls.hpp"

namespace jobtop {

// Counts of samples, which fade as new ones come.
struct RuntimeCounts {
  float own = 0;
  float mpi = 0;
  float openmp = 0;
  float gpu = 0;

  void add(Runtime runtime) {
    ++(runtime == Runtime::kMpi ? mpi : runtime == Runtime::kOpenMp ? openmp : runtime == Runtime::kGpu ? gpu : own);
  }
  float total() const { return own + mpi + openmp + gpu; }
};

// What a blocked thread waits in.
enum class Wait : std::uint8_t { kMpi, kOpenMp, kLock, kIo, kSleep, kGpu };
Wait wait_of(Runtime caller, const BlockedCall& call);

struct ThreadSamples {
  RuntimeCounts running;
  // Those just back from the kernel. The kernel's own time cannot be sampled, so these say whose it is.
  RuntimeCounts at_calls;
  std::array<float, 6> waits{};

  // By time and not by turn, so that a change shows as soon among many threads as among few.
  void fade(Seconds elapsed);
  void add_running(const RuntimeCounts& fresh, const RuntimeCounts& fresh_at_calls);
  void add_wait(Wait wait);
  void scale(float factor);
};

// Whether so many of a thread's samples are at system calls that its time in the kernel is theirs, not page faults'.
bool calls_explain_kernel_time(float at_calls, float all);

struct ThreadTime {
  TimeSplit split;
  // The part of split[kThreads] that is inside OpenMP.
  Percent barrier_percent = 0;
};
// `kernel_does_io`: what the process has the kernel do for itself is mostly reading and writing.
ThreadTime split_time(const ThreadState& thread, const ThreadSamples& samples, const CodeMap& code,
                      bool kernel_does_io);

}  // namespace jobtop
