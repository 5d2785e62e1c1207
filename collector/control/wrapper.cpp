#include "collector/control/wrapper.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "collector/kernel/tracing.hpp"
#include "collector/sampling/identity.hpp"
#include "collector/stacks/stack_source.hpp"
#include "common/base/safe_text.hpp"

asm(".pushsection .rodata\n"
    "jobtop_preload_start: .incbin \"" JOBTOP_PRELOAD_PATH
    "\"\n"
    "jobtop_preload_end:\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const char jobtop_preload_start, jobtop_preload_end;

namespace jobtop {
namespace {

// The library lives in memory only, so there is no file to leave behind. Its path names this process, not "self",
// because a debugger will open it too.
bool preload_library() {
  const auto file = static_cast<int>(syscall(SYS_memfd_create, "jobtop-preload", 0));
  const auto size =
      reinterpret_cast<std::uintptr_t>(&jobtop_preload_end) - reinterpret_cast<std::uintptr_t>(&jobtop_preload_start);
  if (file < 0 || !write_all(file, {&jobtop_preload_start, size})) return false;
  auto libraries = process_path(getpid(), fmt::format("fd/{}", file));
  if (const char* earlier = std::getenv("LD_PRELOAD")) {
    setenv("JOBTOP_LD_PRELOAD", earlier, 1);
    libraries = fmt::format("{}:{}", earlier, libraries);
  }
  return setenv("LD_PRELOAD", libraries.c_str(), 1) == 0;
}

}  // namespace

int run_wrapped(const WrapperOptions& options) {
  // This outlasts the exec. It fails, harmlessly, where there is no Yama.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  const auto identity = read_identity(Kernel(), getpid(), own_membership(), {});
  const auto rank = identity.claim ? identity.claim->rank : 0;
  const bool held = options.held_ranks.contains(rank);
  if (!held && !options.hold_on_crash && !options.print_stack) return exec_command(options.command);
  if (!preload_library()) {
    write_all(STDERR_FILENO,
              fmt::format("jobtop: cannot prepare to hold rank {} ({}); it runs on unheld\n", rank, last_error()));
    return exec_command(options.command);
  }

  const auto label = fmt::format("rank {} (PID {} on {})", rank, getpid(), host_name());
  const auto attach = identity.in_job.job.empty() || !identity.claim
                          ? fmt::format("jobtop gdb --pid {0} --process {1}:{0}", getpid(), host_name())
                          : fmt::format("jobtop gdb {} --rank {}", identity.in_job.job, rank);
  const auto set_notice = [&](const char* variable, std::string_view when) {
    const auto notice =
        fmt::format("jobtop: {} waits {} for up to {} s; attach with: {}\n", label, when, options.hold_seconds, attach);
    setenv(variable, notice.c_str(), 1);
  };
  if (held) set_notice("JOBTOP_START_NOTICE", "before main");
  if (options.hold_on_crash) set_notice("JOBTOP_CRASH_NOTICE", "at a fatal signal");
  if (options.print_stack) setenv("JOBTOP_STACK_PRINTER", program_path().c_str(), 1);
  setenv("JOBTOP_LABEL", label.c_str(), 1);
  setenv("JOBTOP_HOLD_SECONDS", std::to_string(options.hold_seconds).c_str(), 1);
  return exec_command(options.command);
}

int print_parent_stack(Pid tid, int signal_number, const std::string& label) {
  constexpr unsigned kMostSeconds = 20;
  reset_signals();
  alarm(kMostSeconds);
  constexpr Bytes kBudget = 128 * kMiB;
  Kernel kernel;
  const auto frames = StackSource(kBudget).take_blocked(getppid(), tid);
  auto text = fmt::format("jobtop: {} got {}{}\n", label, signal_name(signal_number),
                          frames.empty() ? "; " + explain_trace_refusal(kernel) : " in:");
  // Inside the frame of our handler are only our own; outside it is the kernel's return trampoline.
  const auto handler = std::find_if(frames.begin(), frames.end(), [](auto& frame) {
    return frame.module.find("jobtop-preload") != std::string::npos;
  });
  auto depth = handler - frames.begin() - (handler == frames.end() ? 0 : 1);
  for (int number = 0; depth-- > 0; ++number) {
    text += fmt::format("jobtop:   #{} {}\n", number, printable(describe(frames[static_cast<std::size_t>(depth)])));
  }
  return write_all(STDERR_FILENO, text) ? 0 : 1;
}

}  // namespace jobtop
