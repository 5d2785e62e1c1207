#include "collector/control/relay.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "collector/control/debuggee.hpp"
#include "collector/control/gdb_remote.hpp"
#include "collector/control/uplink.hpp"
#include "collector/kernel/proc_files.hpp"
#include "collector/kernel/tracing.hpp"
#include "common/base/error.hpp"
#include "common/system/child.hpp"

namespace jobtop {
namespace {

// A debugger cannot detach while it reads symbols or its process is in state D, and killing it would leave its
// breakpoints in.
constexpr Seconds kDetachTimeout = 86400;

struct NeedsForce : Failure {
  using Failure::Failure;
};

class Session {
 public:
  // Throws Failure.
  Session(Uplink& uplink, RelayStart start);
  // Returns the program's status.
  int run(SignalPipe& signals, const std::vector<Body>& early_input);

 private:
  void prepare_to_attach(ProcessId debuggee);
  void take(const Body& body);
  void resize(TerminalSize size) const;
  // Returns whether there was any.
  bool pass_output(Descriptor& source, bool is_stderr);
  void detach_gdbserver();
  int hang_up();
  bool debuggee_is_traced();
  void release_debuggee();

  Uplink& uplink_;
  RelayStart start_;
  Kernel kernel_;
  Child child_;
  std::optional<GdbRemoteFilter> filter_;
  std::string to_child_;
  bool input_ended_ = false;
  // The debuggee's main thread, or another once that has exited.
  Pid attached_thread_ = 0;
  bool debuggee_was_stopped_ = false;
};

void Session::prepare_to_attach(ProcessId debuggee) {
  const auto stat = read_stat_of(kernel_, debuggee);
  const auto who = fmt::format("PID {} on {}", debuggee.pid, own_node_name());
  attached_thread_ = living_thread_of(kernel_, debuggee.pid, stat.value_or(TaskStat()));
  auto obstacle = stat ? obstacle_to_tracing(kernel_, attached_thread_) : "it has gone";
  if (obstacle.empty() && !may_trace(attached_thread_)) obstacle = explain_trace_refusal(kernel_);
  if (!stat || !obstacle.empty()) throw Failure(fmt::format("cannot attach to {}: {}", who, obstacle));
  if (const auto risk = risk_of_stopping(kernel_, debuggee.pid); !risk.empty()) {
    const auto warning = fmt::format("gdb has to stop {}, but {}", who, risk);
    if (!start_.force) throw NeedsForce(warning);
    uplink_.send(RelayData{fmt::format("jobtop: {}\r\n", warning), true});
  }
  debuggee_was_stopped_ = stat->state == 'T';
  auto options = attach_options(kernel_, debuggee.pid, attached_thread_);
  if (start_.mode == RelayMode::kGdbServer) {
    options = {"--once", "--attach", "-", std::to_string(attached_thread_)};
    filter_.emplace(attached_thread_, [pid = debuggee.pid] { kill(pid, SIGSTOP); });
  }
  for (const auto* part : {&options, &start_.arguments}) {
    start_.command.insert(start_.command.end(), part->begin(), part->end());
  }
}

Session::Session(Uplink& uplink, RelayStart start) : uplink_(uplink), start_(std::move(start)) {
  if (start_.command.empty()) start_.command = {environment_value("SHELL").empty() ? "sh" : environment_value("SHELL")};
  if (!find_program(start_.command.front())) {
    throw Failure(fmt::format(
        "{} is not installed on {}; load its module before starting jobtop, or set [debugger] in jobtop.toml",
        start_.command.front(), own_node_name()));
  }
  if (start_.debuggee) prepare_to_attach(*start_.debuggee);

  Descriptor terminal;
  std::string terminal_path;
  if (start_.mode == RelayMode::kTerminal) {
    terminal.reset(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    if (!terminal || grantpt(terminal.get()) != 0 || unlockpt(terminal.get()) != 0) {
      throw Failure(
          fmt::format("cannot open a terminal on {} ({}); use -- -batch instead", own_node_name(), last_error()));
    }
    terminal_path = ptsname(terminal.get());
  }
  // Held open until the child has it, because a terminal that nobody has open reads as hung up.
  const Descriptor other_end(terminal ? open(terminal_path.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC) : -1);
  const winsize size{start_.size.rows, start_.size.columns, 0, 0};
  if (terminal) ioctl(terminal.get(), TIOCSWINSZ, &size);
  child_ = fork_child(
      [&] {
        if (!terminal_path.empty()) {
          ioctl(3, TIOCSCTTY, 0);
          for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(3, standard);
          close(3);
        }
        setenv("TERM", start_.terminal_type.c_str(), 1);
        if (!start_.directory.empty() && chdir(start_.directory.c_str()) == 0) {
          setenv("PWD", start_.directory.c_str(), 1);
        }
        volunteer_for_oom_kill();
        // A debugger that a signal for the job ended would leave its breakpoints in. A shell's children need theirs.
        if (start_.debuggee) ignore_signals_but({SIGHUP, SIGINT, SIGTERM, SIGWINCH});
        for (const int number : {SIGUSR1, SIGUSR2}) std::signal(number, SIG_IGN);
        return exec_command(start_.command);
      },
      other_end.get());
  if (terminal) {
    child_.input.reset(fcntl(terminal.get(), F_DUPFD_CLOEXEC, 0));
    child_.output = std::move(terminal);
    child_.errors.reset();
  }
  for (const auto* end : {&child_.input, &child_.output, &child_.errors}) set_non_blocking(end->get());
}

void Session::resize(TerminalSize size) const {
  const winsize window{size.rows, size.columns, 0, 0};
  ioctl(child_.output.get(), TIOCSWINSZ, &window);
}

void Session::take(const Body& body) {
  if (const auto* size = std::get_if<TerminalSize>(&body)) resize(*size);
  if (const auto* data = std::get_if<RelayData>(&body)) {
    to_child_ += filter_ ? filter_->from_gdb(data->bytes) : data->bytes;
    input_ended_ = input_ended_ || data->ends_input;
    if (data->bytes.empty()) uplink_.send(RelayData{});
  }
}

bool Session::pass_output(Descriptor& source, bool is_stderr) {
  auto bytes = source ? read_some(source.get()) : std::nullopt;
  if (!bytes) source.reset();
  if (!bytes || bytes->empty()) return false;
  if (filter_ && !is_stderr) bytes = filter_->from_server(*bytes);
  uplink_.send(RelayData{std::move(*bytes), is_stderr});
  return true;
}

void Session::detach_gdbserver() {
  const auto await_answer = [&](const std::function<bool()>& is_done) {
    for (const auto deadline = steady_now() + (filter_->is_running() ? kDetachTimeout : 5);
         steady_now() < deadline && debuggee_is_traced();) {
      pollfd readable{child_.output.get(), POLLIN, 0};
      wait_for_events({&readable, 1}, 0.5);
      const auto bytes = read_some(child_.output.get());
      if (!bytes) return;
      if (filter_->from_server(*bytes).find('#') == std::string::npos) continue;
      write_all(child_.input.get(), "+");
      if (is_done()) return;
    }
  };
  write_all(child_.input.get(), to_child_);
  if (filter_->is_running()) {
    filter_->interrupt();
    await_answer([&] { return !filter_->is_running(); });
  }
  for (const auto& packet : filter_->detach_packets()) {
    if (write_all(child_.input.get(), packet)) await_answer([] { return true; });
  }
}

// gdb takes its breakpoints out and detaches on SIGHUP. SIGTERM would leave the process stopped.
int Session::hang_up() {
  if (filter_) detach_gdbserver();
  child_.input.reset();
  child_.output.reset();
  child_.errors.reset();
  if (start_.mode == RelayMode::kPipes) kill(-child_.pid, SIGHUP);
  auto status = wait_for_exit(child_.pid, 3);
  for (const auto deadline = steady_now() + kDetachTimeout;
       !status && !filter_ && debuggee_is_traced() && steady_now() < deadline;) {
    status = wait_for_exit(child_.pid, 3);
  }
  if (!status) kill_and_reap(child_.pid);
  return status ? shell_status(*status) : kExitFailure;
}

bool Session::debuggee_is_traced() {
  const auto status = start_.debuggee ? kernel_.read(process_path(attached_thread_, "status")) : std::nullopt;
  return keyed_number(status.value_or(""), "TracerPid").value_or(0) != 0;
}

void Session::release_debuggee() {
  if (!start_.debuggee) return;
  const Pid pid = start_.debuggee->pid;
  // A front end such as cgdb can end before its gdb does.
  for (const auto deadline = steady_now() + 3; debuggee_is_traced() && steady_now() < deadline;) usleep(20'000);
  usleep(30'000);
  const auto stat = read_stat_of(kernel_, *start_.debuggee);
  if (stat && stat->state == 'T' && !debuggee_was_stopped_) kill(pid, SIGCONT);
}

int Session::run(SignalPipe& signals, const std::vector<Body>& early_input) {
  for (const auto& body : early_input) take(body);
  std::optional<int> status;
  while (!status) {
    const bool may_read = uplink_.backlog() < kMiB;
    std::array<pollfd, 6> events{{uplink_.input_event(),
                                  {signals.descriptor(), POLLIN, 0},
                                  uplink_.output_event(),
                                  {may_read ? child_.output.get() : -1, POLLIN, 0},
                                  {may_read ? child_.errors.get() : -1, POLLIN, 0},
                                  {to_child_.empty() ? -1 : child_.input.get(), POLLOUT, 0}}};
    wait_for_events(events, 1);
    if (events[0].revents != 0) {
      for (const auto& body : uplink_.receive()) take(body);
    }
    uplink_.flush();
    if (events[3].revents != 0) pass_output(child_.output, false);
    if (events[4].revents != 0) pass_output(child_.errors, true);
    if (!write_some(child_.input.get(), to_child_)) to_child_.clear();
    if (input_ended_ && to_child_.empty() && start_.mode == RelayMode::kPipes) child_.input.reset();

    const auto signal = signals.take();
    if (const auto exit = wait_for_exit(child_.pid, 0)) {
      for (int piece = 0; piece < 64 && (pass_output(child_.output, false) || pass_output(child_.errors, true));
           ++piece) {
      }
      status = shell_status(*exit);
    } else if (signal == SIGTERM || uplink_.is_abandoned(start_.orphan_seconds) ||
               (filter_ && (input_ended_ || filter_->was_told_to_kill()))) {
      status = hang_up();
    }
  }
  release_debuggee();
  return *status;
}

}  // namespace

void serve_relay() {
  constexpr Seconds kStartTimeout = 60;
  SignalPipe signals{SIGTERM, SIGCHLD};
  Uplink uplink;
  uplink.send(Hello{});
  std::vector<Body> input;
  while (input.empty() || !std::holds_alternative<RelayStart>(input.front())) {
    std::array<pollfd, 2> events{{uplink.input_event(), {signals.descriptor(), POLLIN, 0}}};
    wait_for_events(events, 1);
    if (events[0].revents != 0) input = uplink.receive();
    if (signals.take() == SIGTERM || uplink.is_abandoned(kStartTimeout)) return;
  }
  try {
    Session session(uplink, std::get<RelayStart>(input.front()));
    const int status = session.run(signals, input);
    uplink.send(RelayEnd{status, ""});
  } catch (const Failure& failure) {
    uplink.send(RelayEnd{kExitFailure, failure.what(), dynamic_cast<const NeedsForce*>(&failure) != nullptr});
  }
  uplink.flush_for(5);
}

}  // namespace jobtop
