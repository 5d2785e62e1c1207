#include "common/system/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/base/strings.hpp"
#include "common/system/debug_log.hpp"

namespace jobtop {

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

void ignore_signals_but(std::initializer_list<int> heeded) {
  for (int number = 1; number < NSIG; ++number) {
    if (number != SIGCHLD && std::find(heeded.begin(), heeded.end(), number) == heeded.end()) {
      std::signal(number, SIG_IGN);
    }
  }
}

void close_descriptors_from(int first) {
  std::vector<int> open_numbers;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    open_numbers.push_back(parse_number<int>(entry.path().filename().native()).value_or(-1));
  }
  for (const int number : open_numbers) {
    if (number >= first) close(number);
  }
}

void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

Child fork_child(const std::function<int()>& body, int kept) {
  // Whoever started us may have left it ignored, and the kernel would then discard the child's status.
  if (struct sigaction held{}; sigaction(SIGCHLD, nullptr, &held) == 0 && held.sa_handler == SIG_IGN) {
    std::signal(SIGCHLD, SIG_DFL);
  }
  auto input = make_pipe();
  auto output = make_pipe();
  auto errors = make_pipe();
  // Until the child has left our session, a Ctrl-C would run our handlers in it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  const pid_t pid = fork();
  if (pid == 0) {
    setsid();
    for (const int pending : {SIGINT, SIGHUP, SIGQUIT, SIGTSTP}) std::signal(pending, SIG_IGN);
    reset_signals();
    dup2(input.read.get(), STDIN_FILENO);
    dup2(output.write.get(), STDOUT_FILENO);
    dup2(errors.write.get(), STDERR_FILENO);
    // Frees a number for listing the rest, should we be at the limit.
    input.write.reset();
    if (kept >= 0) dup2(kept, 3);
    close_descriptors_from(kept >= 0 ? 4 : 3);
    setenv(kHelperVariable, "1", 1);
    try {
      _exit(body());
    } catch (const std::exception& error) {
      write_all(STDERR_FILENO, fmt::format("{}\n", error.what()));
      _exit(kExitFailure);
    }
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (pid < 0) throw Failure(fmt::format("cannot start a process ({}); check ulimit -u", last_error()));
  return {pid, std::move(input.write), std::move(output.read), std::move(errors.read)};
}

int exec_command(const Command& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const auto& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  const int status = errno == ENOENT ? 127 : 126;
  write_all(STDERR_FILENO, fmt::format("cannot run {}: {}\n", command.front(), last_error()));
  return status;
}

std::optional<int> wait_for_exit(pid_t pid, Seconds limit) {
  constexpr int kLostStatus = 255 << 8;
  const auto deadline = steady_now() + limit;
  for (useconds_t pause = 500;; pause = std::min(pause * 2, useconds_t{20'000})) {
    int status = 0;
    if (const pid_t waited = waitpid(pid, &status, WNOHANG); waited != 0) return waited > 0 ? status : kLostStatus;
    if (steady_now() >= deadline) return std::nullopt;
    usleep(pause);
  }
}

void kill_and_reap(pid_t pid) {
  kill(-pid, SIGKILL);
  kill(pid, SIGKILL);
  wait_for_exit(pid, 1);
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

Captured capture(const std::function<int()>& body, Seconds limit) {
  auto child = fork_child([&] {
    die_with_parent();
    return body();
  });
  child.input.reset();
  Captured result;
  const auto deadline = steady_now() + limit;
  while ((child.output || child.errors) && steady_now() < deadline) {
    std::array<pollfd, 2> ready{{{child.output.get(), POLLIN, 0}, {child.errors.get(), POLLIN, 0}}};
    wait_for_events(ready, deadline - steady_now());
    const auto drain = [](const pollfd& event, Descriptor& source, std::string& text) {
      if (event.revents == 0) return;
      if (const auto piece = read_some(source.get())) {
        text += *piece;
      } else {
        source.reset();
      }
    };
    drain(ready[0], child.output, result.output);
    drain(ready[1], child.errors, result.errors);
  }
  if (const auto status = wait_for_exit(child.pid, deadline - steady_now())) {
    result.status = shell_status(*status);
  } else {
    kill_and_reap(child.pid);
  }
  return result;
}

Captured capture(const Command& command, Seconds limit) {
  debug_log("run", shell_command(command));
  auto result = capture([&] { return exec_command(command); }, limit);
  debug_log(command.front(), fmt::format("{}\nended with status {}", result.errors, result.status.value_or(-1)));
  return result;
}

std::optional<std::string> find_program(const std::string& name) {
  const auto runnable = [](const std::string& path) {
    struct stat facts {};
    return stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode) && access(path.c_str(), X_OK) == 0;
  };
  if (contains(name, "/")) return runnable(name) ? std::optional(name) : std::nullopt;
  const auto search_path = environment_value("PATH");
  for (const auto directory : words(search_path, ":")) {
    if (auto path = fmt::format("{}/{}", directory, name); runnable(path)) return path;
  }
  return std::nullopt;
}

void wait_for_events(std::span<pollfd> descriptors, Seconds limit) {
  poll(descriptors.data(), descriptors.size(), static_cast<int>(std::ceil(std::clamp(limit, 0.0, 3600.0) * 1000)));
}

SignalPipe::SignalPipe(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : signals) sigaddset(&set, number);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  descriptor_.reset(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
}

std::optional<int> SignalPipe::take() {
  signalfd_siginfo info{};
  if (read(descriptor_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return static_cast<int>(info.ssi_signo);
}

}  // namespace jobtop
