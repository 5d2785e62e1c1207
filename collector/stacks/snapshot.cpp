#include "collector/stacks/snapshot.hpp"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <thread>

namespace jobtop {
namespace {

// A perf sample must stay under 64 KiB. What lies further up the stack is read afterwards.
constexpr std::size_t kStackBytes = 62 * kKiB;
constexpr std::size_t kRingBytes = 64 * kKiB;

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
    snapshot = {*registers, space.read(registers->values[kStackPointer].value_or(0), kStackBytes)};
  }
  // A signal that arrived just then must still be delivered.
  const long intercepted = status >> 16 == 0 ? WSTOPSIG(status) : 0;
  ptrace(PTRACE_DETACH, tid, nullptr, intercepted);
  return snapshot;
}

}  // namespace

std::optional<Snapshot> snapshot_blocked(Kernel& kernel, const AddressSpace& space, Pid pid, Pid tid,
                                         const BlockedCall& call) {
  Snapshot snapshot{{.pc = call.program_counter}, space.read(call.stack_pointer, kStackBytes)};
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

std::unique_ptr<PerfSnapshot> PerfSnapshot::open(Pid tid) {
  // Short, so that a thread that is nearly always in the kernel is caught too. The event ends after one sample.
  constexpr std::uint64_t kPeriodNanoseconds = 100'000;
  perf_event_attr wanted{};
  wanted.size = sizeof wanted;
  wanted.type = PERF_TYPE_SOFTWARE;
  wanted.config = PERF_COUNT_SW_TASK_CLOCK;
  wanted.sample_period = kPeriodNanoseconds;
  wanted.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  wanted.sample_regs_user = perf_register_mask();
  wanted.sample_stack_user = kStackBytes;
  wanted.disabled = wanted.exclude_kernel = wanted.exclude_hv = 1;
  Descriptor event(static_cast<int>(syscall(SYS_perf_event_open, &wanted, tid, -1, -1, 0)));
  if (!event) return nullptr;
  const std::size_t size = page_bytes() + std::max<std::size_t>(kRingBytes, page_bytes());
  void* ring = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (ring == MAP_FAILED) {
    // The user's allowance of locked memory is used up.
    errno = ENOMEM;
    return nullptr;
  }
  ioctl(event.get(), PERF_EVENT_IOC_REFRESH, 1);
  return std::make_unique<PerfSnapshot>(std::move(event), std::span(static_cast<char*>(ring), size));
}

PerfSnapshot::~PerfSnapshot() { munmap(ring_.data(), ring_.size()); }

// Nothing is ever consumed, so the ring never wraps.
std::optional<Snapshot> PerfSnapshot::take() const {
  const auto written =
      __atomic_load_n(&reinterpret_cast<perf_event_mmap_page*>(ring_.data())->data_head, __ATOMIC_ACQUIRE);
  for (auto records = ring_.subspan(page_bytes(), written); !records.empty();) {
    const auto* header = reinterpret_cast<const perf_event_header*>(records.data());
    records = records.subspan(header->size);
    // The registers' ABI, the registers, the room for the stack, the stack, and how much of it was filled.
    const std::span words(reinterpret_cast<const std::uint64_t*>(header + 1), (header->size - sizeof *header) / 8);
    if (header->type != PERF_RECORD_SAMPLE || words.front() != PERF_SAMPLE_REGS_ABI_64) continue;
    const auto count = static_cast<std::size_t>(std::popcount(perf_register_mask()));
    return Snapshot{registers_from_perf(words.subspan(1, count)),
                    {reinterpret_cast<const char*>(words.subspan(count + 2).data()), words.back()}};
  }
  return std::nullopt;
}

}  // namespace jobtop
