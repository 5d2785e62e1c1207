#include "viewer/transport/subprocess.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// Time for a debugger on the node to detach; collectors leave at once.
constexpr Seconds kSrunGrace = 8;

// srun and squeue read about ninety variables as options.
void drop_slurm_variables() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto name = text.substr(0, text.find('='));
    const auto prefix = name.substr(0, name.find('_'));
    if (is_one_of(prefix, {"SLURM", "SLURMD", "SRUN", "SQUEUE", "SBCAST", "SACCT"}) &&
        !is_one_of(name, {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"})) {
      names.emplace_back(name);
    }
  }
  for (const auto& name : names) unsetenv(name.c_str());
}

int run_without_blocking(const Command& command) {
  auto child = fork_child([&] {
    die_with_parent();
    dup2(STDOUT_FILENO, STDERR_FILENO);
    return exec_command(command);
  });
  set_non_blocking(STDOUT_FILENO);
  while (auto bytes = read_some(child.output.get())) write_some(STDOUT_FILENO, *bytes);
  return 0;
}

// srun forks a watchdog, which has the step killed if srun dies, and so marks the job. That happens to every srun that
// is still there when a batch script ends. Collectors leave by themselves, so ours can do without. Returns whether the
// watchdog was found.
bool dismiss_watchdog(pid_t srun) {
  std::error_code ignored;
  const auto program_of = [&](pid_t pid) {
    return std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), ignored);
  };
  pid_t child = 0;
  std::ifstream(fmt::format("/proc/{0}/task/{0}/children", srun)) >> child;
  // A site's wrapper script has children too.
  return child > 0 && program_of(srun).filename() == "srun" && program_of(child) == program_of(srun) &&
         kill(child, SIGKILL) == 0;
}

// Descriptor 3 is the lifeline: it reads as ended once the viewer has let go or died.
int keep_srun(const Command& command) {
  SignalPipe signals{SIGCHLD, SIGTERM, SIGHUP, SIGINT};
  const pid_t srun = fork();
  if (srun == 0) {
    setpgid(0, 0);
    reset_signals();
    close(3);
    _exit(exec_command(command));
  }
  if (srun < 0) return 126;
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(standard);
  bool dismissed = false;
  for (Seconds pause = 0.02;; pause = dismissed ? 60 : std::min(60.0, pause * 1.3)) {
    dismissed = dismissed || dismiss_watchdog(srun);
    std::array<pollfd, 2> events{{{3, POLLIN, 0}, {signals.descriptor(), POLLIN, 0}}};
    wait_for_events(events, pause);
    signals.take();
    if (const auto status = wait_for_exit(srun, events[0].revents != 0 ? kSrunGrace : 0)) return shell_status(*status);
    if (events[0].revents != 0) {
      kill_and_reap(srun);
      return 128 + SIGKILL;
    }
  }
}

}  // namespace

Subprocess::Subprocess(EventLoop& loop, const Command& command, ChildCleanup cleanup, TextHandler on_output,
                       TextHandler on_errors)
    : loop_(loop), cleanup_(cleanup) {
  auto lifeline = cleanup == ChildCleanup::kKeptSrun ? make_pipe() : Pipe();
  auto child = fork_child(
      [&] {
        drop_slurm_variables();
        if (cleanup <= ChildCleanup::kKillAndNeverBlock) die_with_parent();
        if (cleanup == ChildCleanup::kKillAndNeverBlock) return run_without_blocking(command);
        return cleanup == ChildCleanup::kKeptSrun ? keep_srun(command) : exec_command(command);
      },
      lifeline.read.get());
  pid_ = child.pid;
  lifeline_ = std::move(lifeline.write);
  input_.descriptor = std::move(child.input);
  set_non_blocking(input_.descriptor.get());
  listen(output_, std::move(child.output), std::move(on_output));
  errors_handler_ = std::move(on_errors);
  listen(errors_, std::move(child.errors), errors_handler_);
}

Subprocess::~Subprocess() {
  if (status_) return;
  if (cleanup_ <= ChildCleanup::kKillAndNeverBlock) {
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);
  }
  loop_.abandon(pid_);
}

void Subprocess::listen(Stream& stream, Descriptor descriptor, TextHandler handler) {
  stream.descriptor = std::move(descriptor);
  set_non_blocking(stream.descriptor.get());
  stream.subscription = loop_.when_readable(stream.descriptor.get(), [&stream, handler = std::move(handler)] {
    if (const auto bytes = read_some(stream.descriptor.get())) return handler(*bytes);
    stream.subscription.reset();
    stream.descriptor.reset();
  });
}

void Subprocess::send(std::string_view bytes) {
  unsent_ += bytes;
  flush();
}

void Subprocess::flush() {
  if (!write_some(input_.descriptor.get(), unsent_)) unsent_.clear();
  if (unsent_.empty()) {
    input_.subscription.reset();
  } else if (!input_.subscription) {
    input_.subscription = loop_.when_writable(input_.descriptor.get(), [this] { flush(); });
  }
}

void Subprocess::close_input() {
  unsent_.clear();
  input_.subscription.reset();
  input_.descriptor.reset();
}

void Subprocess::drain_errors() {
  for (auto bytes = read_some(errors_.descriptor.get()); bytes && !bytes->empty();
       bytes = read_some(errors_.descriptor.get())) {
    errors_handler_(*bytes);
  }
}

std::optional<int> Subprocess::status() {
  // ssh's connection master keeps stderr open after ssh has gone.
  if (status_ || output_.descriptor) return status_;
  if (const auto status = wait_for_exit(pid_, 0.02)) {
    status_ = shell_status(*status);
    drain_errors();
  }
  return status_;
}

Query::Query(EventLoop& loop, const Command& command, Seconds limit)
    : deadline_(steady_now() + limit),
      process_(
          loop, command, ChildCleanup::kKill, [this](std::string_view text) { captured_.output += text; },
          [this](std::string_view text) { captured_.errors += text; }) {
  process_.close_input();
}

const Captured* Query::result() {
  captured_.status = process_.status();
  return captured_.status || steady_now() >= deadline_ ? &captured_ : nullptr;
}

Captured ask(EventLoop& loop, const Command& command, Seconds limit) {
  Query query(loop, command, limit);
  loop.run_until([&] { return query.result() != nullptr; });
  loop.check_stop();
  return *query.result();
}

std::string last_complaint(std::string_view errors) {
  const auto lines = words(errors, "\r\n");
  auto line = lines.empty() ? "" : trim(lines.back());
  for (const std::string_view prefix : {"srun: ", "squeue: ", "ssh: ", "error: ", "fatal: "}) {
    if (line.starts_with(prefix)) line.remove_prefix(prefix.size());
  }
  if (line.ends_with('.')) line.remove_suffix(1);
  return std::string(line.substr(0, 300));
}

}  // namespace jobtop
