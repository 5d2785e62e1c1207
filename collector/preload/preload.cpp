// Preloaded into an application by `jobtop-collector run`. It can hold the process before main or at a fatal signal,
// and print its stack then. It uses nothing but libc, and in the handler only what is safe there.
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace {

using Text = std::array<char, 1024>;

// Taken from the environment, which is then put back as the application expects it.
struct Orders {
  Text start_notice;
  Text crash_notice;
  Text stack_printer;
  Text label;
  Text seconds;
} orders;

void take_variable(const char* name, Text& text) {
  if (const char* value = std::getenv(name)) std::snprintf(text.data(), text.size(), "%s", value);
  unsetenv(name);
}

bool is_traced() {
  std::array<char, 2048> status{};
  const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  const bool was_read = read(file, status.data(), status.size() - 1) > 0;
  close(file);
  return was_read && std::strstr(status.data(), "TracerPid:\t0\n") == nullptr;
}

// A debugger that stays attached and continues ends the wait.
__attribute__((noinline)) void jobtop_hold(const Text& notice) {
  if (notice[0] == '\0' || write(STDERR_FILENO, notice.data(), std::strlen(notice.data())) < 0) return;
  const timespec pause{0, 50'000'000};
  const auto deadline = std::time(nullptr) + std::strtol(orders.seconds.data(), nullptr, 10);
  while (!is_traced() && std::time(nullptr) <= deadline) nanosleep(&pause, nullptr);
}

__attribute__((noinline)) void write_decimal(long number, std::array<char, 16>& text) {
  for (std::size_t digit = 10; digit-- > 0; number /= 10) text[digit] = static_cast<char>('0' + number % 10);
}

void print_stack(int signal_number) {
  std::array<char, 16> thread{};
  std::array<char, 16> signal_text{};
  write_decimal(syscall(SYS_gettid), thread);
  write_decimal(signal_number, signal_text);
  // vfork runs no fork handlers, which may need locks that the crashed thread holds.
  const pid_t printer = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (printer == 0) {
    execl(orders.stack_printer.data(), "jobtop-collector", "print-stack", thread.data(), signal_text.data(),
          orders.label.data(), nullptr);
    _exit(1);
  }
  while (printer > 0 && waitpid(printer, nullptr, 0) < 0 && errno == EINTR) {
  }
}

// Set by the application through signal(), as gfortran's runtime does. They run after ours.
std::array<sighandler_t, NSIG> later_handlers{};
sigset_t handled_signals;

void on_fatal_signal(int number) {
  if (orders.stack_printer[0] != '\0') print_stack(number);
  jobtop_hold(orders.crash_notice);
  if (const auto later = later_handlers[static_cast<std::size_t>(number)]) later(number);
  // The handler has been reset, so this ends the process as the first would have.
  raise(number);
}

__attribute__((constructor)) void start() {
  Text earlier_preload{};
  const bool had_preload = std::getenv("JOBTOP_LD_PRELOAD") != nullptr;
  take_variable("JOBTOP_LD_PRELOAD", earlier_preload);
  had_preload ? setenv("LD_PRELOAD", earlier_preload.data(), 1) : unsetenv("LD_PRELOAD");
  take_variable("JOBTOP_START_NOTICE", orders.start_notice);
  take_variable("JOBTOP_CRASH_NOTICE", orders.crash_notice);
  take_variable("JOBTOP_STACK_PRINTER", orders.stack_printer);
  take_variable("JOBTOP_LABEL", orders.label);
  take_variable("JOBTOP_HOLD_SECONDS", orders.seconds);

  if (orders.crash_notice[0] != '\0' || orders.stack_printer[0] != '\0') {
    // So that a stack overflow can be handled too.
    static std::array<char, 65536> spare_stack;
    const stack_t spare{spare_stack.data(), 0, spare_stack.size()};
    sigaltstack(&spare, nullptr);
    struct sigaction action {};
    action.sa_handler = on_fatal_signal;
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_ONSTACK);
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
      sigaction(number, &action, nullptr);
      sigaddset(&handled_signals, number);
    }
  }
  jobtop_hold(orders.start_notice);
}

}  // namespace

extern "C" sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (sigismember(&handled_signals, number) != 1 || handler == SIG_DFL || handler == SIG_IGN) {
    return ssignal(number, handler);
  }
  later_handlers[static_cast<std::size_t>(number)] = handler;
  return SIG_DFL;
}
