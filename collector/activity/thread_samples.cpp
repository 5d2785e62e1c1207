#include "collector/activity/thread_samples.hpp"

#include <sys/syscall.h>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace jobtop {
namespace {

// Fewer tell nothing; more than the second would reach too far back.
constexpr float kLeastSamples = 8;
constexpr float kMostSamples = 150;
// So much time that is neither running nor waiting for a CPU may be an error of the counters.
constexpr Percent kBlockedNoise = 10;
constexpr float kNearlyAll = 0.95F;

}  // namespace

Wait wait_of(Runtime caller, const BlockedCall& call) {
  if (caller == Runtime::kMpi) return Wait::kMpi;
  if (caller == Runtime::kOpenMp) return Wait::kOpenMp;
  if (caller == Runtime::kGpu) return Wait::kGpu;
  if (call.number == SYS_futex) return Wait::kLock;
  constexpr std::array<long, 19> kFileCalls{
      SYS_read,     SYS_write,    SYS_readv, SYS_writev,       SYS_pread64,      SYS_pwrite64,   SYS_preadv,
      SYS_pwritev,  SYS_openat,   SYS_close, SYS_fsync,        SYS_fdatasync,    SYS_newfstatat, SYS_getdents64,
      SYS_unlinkat, SYS_renameat, SYS_msync, SYS_io_getevents, kIoUringEnterCall};
  return std::count(kFileCalls.begin(), kFileCalls.end(), call.number) > 0 ? Wait::kIo : Wait::kSleep;
}

void ThreadSamples::scale(float factor) {
  for (const auto member : {&RuntimeCounts::own, &RuntimeCounts::mpi, &RuntimeCounts::openmp, &RuntimeCounts::gpu}) {
    running.*member *= factor;
    at_calls.*member *= factor;
  }
}

void ThreadSamples::fade(Seconds elapsed) {
  constexpr Seconds kMemory = 3;
  // One that waits for its turn keeps enough to be known.
  const auto least = running.total() > 0 ? std::min(1.0F, 1.01F * kLeastSamples / running.total()) : 1;
  scale(std::max(least, static_cast<float>(std::exp(-elapsed / kMemory))));
}

void ThreadSamples::add_running(const RuntimeCounts& fresh, const RuntimeCounts& fresh_at_calls) {
  const auto room = std::max(0.0F, kMostSamples - fresh.total());
  if (room < running.total()) scale(room / running.total());
  for (const auto member : {&RuntimeCounts::own, &RuntimeCounts::mpi, &RuntimeCounts::openmp, &RuntimeCounts::gpu}) {
    running.*member += fresh.*member;
    at_calls.*member += fresh_at_calls.*member;
  }
}

void ThreadSamples::add_wait(Wait wait) {
  constexpr float kFade = 0.7F;
  for (auto& count : waits) count *= kFade;
  ++waits.at(static_cast<std::size_t>(wait));
}

bool calls_explain_kernel_time(float at_calls, float all) { return at_calls >= std::max(2.0F, all / 50); }

ThreadTime split_time(const ThreadState& thread, const ThreadSamples& samples, const CodeMap& code,
                      bool kernel_does_io) {
  ThreadTime time;
  auto& split = time.split;
  const auto share_out = [&](Percent part, const RuntimeCounts& counts, Activity own) {
    split[own] += part * counts.own / counts.total();
    split[Activity::kMpi] += part * counts.mpi / counts.total();
    split[Activity::kGpu] += part * counts.gpu / counts.total();
    time.barrier_percent += part * counts.openmp / counts.total();
  };
  const auto waits = std::accumulate(samples.waits.begin(), samples.waits.end(), 0.0F);
  auto blocked = std::max(0.0F, 100 - thread.demand());
  if (blocked < kBlockedNoise && waits == 0) blocked = 0;
  const auto in_kernel =
      (100 - blocked) * percent_of(thread.system_percent.value_or(0), thread.cpu_percent.value_or(0)) / 100;
  const auto outside = 100 - blocked - in_kernel;

  const bool has_runtime = code.mpi != MpiLibrary::kNone || code.has_openmp || code.has_gpu;
  const bool is_sampled = samples.running.total() >= kLeastSamples;
  const auto own_kernel = kernel_does_io ? Activity::kIo : Activity::kKernel;
  if (is_sampled) {
    share_out(outside, samples.running, Activity::kComputing);
  } else {
    split[has_runtime ? Activity::kUnknown : Activity::kComputing] += outside;
  }
  if (is_sampled && calls_explain_kernel_time(samples.at_calls.total(), samples.running.total())) {
    share_out(in_kernel, samples.at_calls, own_kernel);
  } else if (is_sampled && samples.running.mpi >= kNearlyAll * samples.running.total()) {
    // Page faults of its own would come with samples of its own.
    split[Activity::kMpi] += in_kernel;
  } else if (is_sampled && samples.running.gpu >= kNearlyAll * samples.running.total()) {
    split[Activity::kGpu] += in_kernel;
  } else {
    // MPI polls through the kernel too.
    split[is_sampled || code.mpi == MpiLibrary::kNone ? own_kernel : Activity::kUnknown] += in_kernel;
  }

  const auto part = [&](Wait wait) {
    return waits > 0 ? blocked * samples.waits.at(static_cast<std::size_t>(wait)) / waits : 0;
  };
  time.barrier_percent += part(Wait::kOpenMp);
  split[Activity::kMpi] += part(Wait::kMpi);
  split[Activity::kGpu] += part(Wait::kGpu);
  split[Activity::kThreads] = time.barrier_percent + part(Wait::kLock);
  split[Activity::kIo] += part(Wait::kIo);
  split[Activity::kSleep] = part(Wait::kSleep);
  if (waits == 0) split[Activity::kUnknown] += blocked;
  return time;
}

}  // namespace jobtop
