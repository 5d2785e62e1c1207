// Threads whose stacks are hard to read, or that would notice being stopped. Each prints "ready" and stays; one whose
// call comes back says "disturbed" and fails.
//
//   stack-shapes SHAPE
//   stack-shapes no-perf COMMAND...     runs the command with perf events forbidden
#include <alloca.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string_view>

// Not inlined, cloned or left by a tail call.
#define FRAME extern "C" __attribute__((noinline, optimize("no-optimize-sibling-calls")))

namespace {

std::array<char, 1 << 20> buffer;
volatile long sink = 0;
bool spins = false;

void announce() {
  std::puts("ready");
  std::fflush(stdout);
}

int forbid_perf_events(char** command) {
  std::array<sock_filter, 4> filter{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{filter.size(), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    return 1;
  }
  return execvp(*command, command);
}

}  // namespace

FRAME long stay() {
  announce();
  while (spins) sink = sink + 1;
  return pause() + sink;
}

FRAME long sit_in_call(std::string_view call) {
  std::array<int, 2> sockets{};
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) != 0 || pipe(ends.data()) != 0) return -1;
  const timespec long_wait{600, 0};
  announce();
  if (call == "epoll_wait") return epoll_wait(epoll_create1(0), reinterpret_cast<epoll_event*>(buffer.data()), 1, -1);
  if (call == "write") return write(ends[1], buffer.data(), buffer.size());
  if (call == "send") return send(sockets[0], buffer.data(), buffer.size(), 0);
  if (call == "read") return read(sockets[0], buffer.data(), 1);
  if (call == "poll") return poll(nullptr, 0, 600'000);
  if (call == "recv-all") return send(sockets[1], "part", 4, 0) + recv(sockets[0], buffer.data(), 99, MSG_WAITALL);
  if (call == "recv-timeout") {
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &long_wait, sizeof long_wait);
    return recv(sockets[0], buffer.data(), 1, 0);
  }
  if (call == "sigtimedwait") {
    sigset_t none;
    sigemptyset(&none);
    return sigtimedwait(&none, nullptr, &long_wait);
  }
  aio_context_t context = 0;
  syscall(SYS_io_setup, 1, &context);
  return syscall(SYS_io_getevents, context, 1, 1, buffer.data(), nullptr);
}

FRAME long descend(int depth) { return depth == 0 ? stay() : descend(depth - 1) + sink; }
FRAME long first_way(int depth) { return descend(depth) + sink; }
FRAME long second_way(int depth) { return descend(depth) + sink + 1; }

// Leaves return addresses where the next function's buffer will lie.
FRAME long litter(int depth) { return depth == 0 ? getppid() : litter(depth - 1) + sink; }

FRAME long grow_frame(std::size_t bytes) {
  static_cast<volatile char*>(alloca(bytes))[0] = 1;
  return stay() + sink;
}

FRAME long hold_large_frame() {
  std::array<volatile char, 300'000> large;
  large[0] = 1;
  return stay() + large[0];
}

FRAME void handle_signal(int /*number*/) { sink = stay(); }

// Code without unwind tables or a frame pointer, as a compiler at run time may write it.
FRAME long call_generated_code() {
#if defined(__aarch64__)
  // stp x29, x30, [sp, #-16]!; mov x29, #0; blr x0
  constexpr std::array<unsigned, 3> kCode{0xA9BF7BFD, 0xD280001D, 0xD63F0000};
#else
  // push %rax; xor %ebp,%ebp; call *%rdi
  constexpr std::array<unsigned char, 5> kCode{0x50, 0x31, 0xED, 0xFF, 0xD7};
#endif
  auto* page =
      static_cast<char*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memcpy(page + 64, kCode.data(), sizeof kCode);
  __builtin___clear_cache(page, page + 4096);
  return reinterpret_cast<long (*)(long (*)())>(page + 64)(stay) + sink;
}

// The parent of a vfork waits in D until its child goes on.
FRAME long wait_in_state_d() {
  static std::array<char, 65536> stack;
  const auto child = [](void* /*unused*/) { return prctl(PR_SET_PDEATHSIG, SIGKILL) + static_cast<int>(stay()); };
  return clone(child, stack.end(), CLONE_VM | CLONE_VFORK | SIGCHLD, nullptr) + sink;
}

FRAME void* outlive_main(void* /*unused*/) {
  usleep(50'000);
  sink = stay();
  return nullptr;
}

int main(int count, char** arguments) {
  std::string_view shape = count > 1 ? arguments[1] : "";
  if (shape == "no-perf") return forbid_perf_events(arguments + 2);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  spins = shape.ends_with("+spin");
  shape = shape.substr(0, shape.find('+'));
  litter(40);
  if (shape == "plain") stay();
  if (shape == "first") first_way(5000);
  if (shape == "second") second_way(5000);
  if (shape == "alloca") grow_frame(static_cast<std::size_t>(count) * 1000);
  if (shape == "vfork") wait_in_state_d();
  if (shape == "large") hold_large_frame();
  if (shape == "generated") call_generated_code();
  if (shape == "signal" && std::signal(SIGUSR1, handle_signal) != SIG_ERR) raise(SIGUSR1);
  if (pthread_t thread; shape == "orphan" && pthread_create(&thread, nullptr, outlive_main, nullptr) == 0) {
    pthread_exit(nullptr);
  }
  std::printf("disturbed: %ld\n", sit_in_call(shape));
  return 1;
}
