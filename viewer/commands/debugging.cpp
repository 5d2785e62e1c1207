#include "viewer/commands/debugging.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "viewer/commands/console.hpp"
#include "viewer/transport/remote_program.hpp"

namespace jobtop {
namespace {

constexpr std::size_t kMostPanes = 16;

TerminalSize terminal_size() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? TerminalSize{size.ws_row, size.ws_col}
                                                                         : TerminalSize();
}

// Every key, Ctrl-C too, then goes to the program on the node.
class RawMode {
 public:
  RawMode() {
    tcgetattr(STDIN_FILENO, &original_);
    auto raw = original_;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }
  RawMode(const RawMode&) = delete;
  RawMode& operator=(const RawMode&) = delete;
  ~RawMode() { tcsetattr(STDIN_FILENO, TCSANOW, &original_); }

 private:
  termios original_{};
};

// The pane takes these keys itself, so that no binding of the user's tmux is touched.
bool switches_typing(const std::string& keys) {
  const bool to_one = keys == "\x1bOQ" || keys == "\x1b[12~";
  if (!to_one && keys != "\x1bOR" && keys != "\x1b[13~") return false;
  capture(Command{"tmux", "set-option", "-w", "-t", environment_value("TMUX_PANE"), "synchronize-panes",
                  to_one ? "off" : "on"},
          5);
  return true;
}

std::string pane_command(const Options& options, const ResolvedTarget& target, const Debuggee& debuggee) {
  // A pane gets the environment of tmux's server, which may be much older than ours.
  Command command{"env"};
  auto names = target.scheduler ? target.scheduler->site_variables() : std::vector<const char*>();
  names.insert(names.end(), {"PATH", "LD_LIBRARY_PATH", "SSH_AUTH_SOCK", "XDG_CONFIG_HOME"});
  for (const auto* name : names) {
    if (!environment_value(name).empty()) command.push_back(fmt::format("{}={}", name, environment_value(name)));
  }
  command.insert(
      command.end(),
      {program_path(), "gdb", fmt::format("--process={}:{}", debuggee.node, debuggee.process.pid),
       fmt::format("--start-ticks={}", debuggee.process.start_ticks), "--collector=" + debuggee.route.collector});
  if (target.scheduler) {
    command.push_back(target.job.info.id);
    command.push_back(
        fmt::format("--scheduler={}", kSchedulerWords.at(static_cast<std::size_t>(target.job.info.scheduler))));
    if (options.target.over_ssh) command.emplace_back("--launcher=ssh");
    if (!options.target.cluster.empty()) command.push_back("--cluster=" + options.target.cluster);
  } else {
    command.push_back(options.target.hosts.empty() ? "--local" : "--hosts=" + debuggee.node);
  }
  if (!options.config_file.empty()) {
    command.push_back("--config=" + std::filesystem::absolute(options.config_file).string());
  }
  if (!options.log.empty()) command.push_back("--log=" + std::filesystem::absolute(options.log).string());
  if (options.force) command.emplace_back("--force");
  command.emplace_back("--");
  if (!debuggee.directory.empty()) command.push_back("--cd=" + debuggee.directory);
  command.insert(command.end(), options.debugger_arguments.begin(), options.debugger_arguments.end());
  // An error stays long enough to be read.
  return shell_command(
      {"/bin/sh", "-c",
       fmt::format("echo {}; {} || sleep 10", shell_quote(printable(debuggee.who + " on " + debuggee.node)),
                   shell_command(command))});
}

std::string run_tmux(EventLoop& loop, Command arguments) {
  arguments.insert(arguments.begin(), {"env", "-u", kHelperVariable, "tmux"});
  const auto answer = ask(loop, {arguments}, 10);
  if (answer.status != 0) {
    throw Failure(fmt::format("tmux failed ({}); use a larger terminal or fewer ranks", last_complaint(answer.errors)));
  }
  return std::string(trim(answer.output));
}

void attach_to_tmux(EventLoop& loop, const std::string& window) {
  const pid_t client = fork();
  if (client == 0) {
    reset_signals();
    close_descriptors_from(3);
    die_with_parent();
    // A closed terminal then ends the session, and with it the debuggers.
    _exit(exec_command({"tmux", "attach-session", "-t", window, ";", "set-option", "destroy-unattached", "on"}));
  }
  bool has_ended = client < 0;
  const auto exit = has_ended ? nullptr : loop.when_exited(client, [&](int /*status*/) { has_ended = true; });
  loop.run_until([&] { return has_ended; });
}

RelayEnd relay_until_end(EventLoop& loop, const NodeRoute& route, RelayStart start, bool in_tmux_pane) {
  constexpr Seconds kHangUpTimeout = 5;
  constexpr Bytes kMostUnprinted = 16 * kMiB;
  const bool on_terminal = start.mode == RelayMode::kTerminal;
  const bool has_own_interrupt = start.mode == RelayMode::kGdbServer;
  std::optional<RawMode> raw_mode;
  if (on_terminal) {
    start.terminal_type = environment_value("TERM");
    start.size = terminal_size();
  }
  bool hung_up = false;
  bool is_flooded = false;
  std::string unprinted;
  RemoteProgram program(loop, route, std::move(start), [&](const RelayData& data) {
    if (data.is_stderr) return void(write_all(STDERR_FILENO, data.bytes));
    is_flooded = is_flooded || unprinted.size() > kMostUnprinted;
    if (!is_flooded) unprinted += data.bytes;
  });
  bool input_ended = false;
  const auto pass_input = [&] {
    pollfd readable{STDIN_FILENO, POLLIN, 0};
    if (input_ended || poll(&readable, 1, 0) <= 0) return;
    const auto bytes = read_some(STDIN_FILENO);
    input_ended = !bytes;
    hung_up = hung_up || (input_ended && (on_terminal || has_own_interrupt));
    if (!bytes || !in_tmux_pane || !switches_typing(*bytes)) {
      program.send(RelayData{bytes.value_or(""), false, input_ended});
    }
  };
  auto typed = loop.when_readable(STDIN_FILENO, pass_input);
  const auto resized = loop.on_signal(SIGWINCH, [&] { program.send(terminal_size()); });
  loop.run_until([&] {
    // Until the node answers, Ctrl-C is still ours.
    if (on_terminal && !raw_mode && program.has_answered()) raw_mode.emplace();
    while (!unprinted.empty()) print(loop, std::exchange(unprinted, ""));
    // A file cannot be waited for, and is always readable.
    pass_input();
    if (input_ended) typed.reset();
    return hung_up || is_flooded || program.end() != nullptr;
  });
  program.hang_up();
  for (const auto deadline = steady_now() + kHangUpTimeout; program.end() == nullptr && steady_now() < deadline;) {
    loop.run_once(0.1);
  }
  if (is_flooded) {
    return {kExitFailure,
            fmt::format("over {} of the output waited to be read; send it to a file", spoken_bytes(kMostUnprinted))};
  }
  const auto* end = program.end();
  return end != nullptr && !hung_up ? *end : RelayEnd();
}

}  // namespace

Debuggee find_debuggee(const JobSession& session, const std::string& node_name, ProcessId id) {
  const auto* node = session.state().find(node_name);
  if (node == nullptr || !node->is_live()) {
    throw Failure(fmt::format("{} does not report now; try again when it does", node_name));
  }
  const auto* process = node->report->state.find(id.pid);
  if (process == nullptr && !node->report->detailed) {
    return {node_name, id, fmt::format("PID {}", id.pid), std::nullopt, "", session.route_to(node_name)};
  }
  if (process == nullptr || process->id != id) {
    throw Failure(fmt::format("PID {} on {} has gone; choose another process", id.pid, node_name));
  }
  return {node_name, id, describe(*process), process->rank, process->program->directory, session.route_to(node_name)};
}

std::string memory_warning(const JobState& state, const std::vector<Debuggee>& debuggees, const Settings& settings,
                           bool all_at_once) {
  std::map<std::string, Bytes> needs;
  for (const auto& debuggee : debuggees) {
    needs[debuggee.node] = (all_at_once ? needs[debuggee.node] : 0) + settings.debugger_memory_mb * kMiB;
  }
  for (const auto& [name, need] : needs) {
    const auto* node = state.find(name);
    const auto limit = node != nullptr && node->report ? node->report->state.memory.tightest_limit : std::nullopt;
    if (limit && limit->headroom() < need) {
      return fmt::format(
          "gdb needs about {} on {}, but only {} of memory is left under {}, so the kernel could kill part of the job",
          spoken_bytes(need), name, spoken_bytes(limit->headroom()), limit->name());
    }
  }
  return "";
}

RelayStart debugger_start(const Options& options, const Debuggee& debuggee, RelayMode mode) {
  return {.mode = mode,
          .command = mode == RelayMode::kGdbServer ? options.settings.debug_server : options.settings.debugger,
          .directory = debuggee.directory,
          .debuggee = debuggee.process,
          .terminal_type = "dumb",
          .orphan_seconds = options.settings.orphan_seconds,
          .arguments = options.debugger_arguments,
          .force = options.force};
}

int run_remote(EventLoop& loop, const NodeRoute& route, RelayStart start, bool in_tmux_pane) {
  auto end = relay_until_end(loop, route, start, in_tmux_pane);
  if (end.needs_force && start.mode == RelayMode::kTerminal &&
      confirm(loop, fmt::format("Warning: {}. Attach anyway?", end.problem))) {
    start.force = true;
    end = relay_until_end(loop, route, start, in_tmux_pane);
  }
  if (!end.problem.empty()) throw Failure(explain_problem(end));
  return end.status;
}

std::string explain_problem(const RelayEnd& end) {
  return end.problem + (end.needs_force ? "; use jobtop stacks, which stops nothing, or insist with --force" : "");
}

void debug_in_panes(EventLoop& loop, const Options& options, const ResolvedTarget& target,
                    const std::vector<Debuggee>& debuggees) {
  if (debuggees.size() > kMostPanes) {
    throw Failure(fmt::format("at most {} debuggers fit in panes; use jobtop stacks, or -- -batch -ex bt", kMostPanes));
  }
  if (!find_program("tmux")) {
    throw Failure("several debuggers at once need tmux; install it, take one rank at a time, or use -- -batch -ex bt");
  }
  const bool inside_tmux = !environment_value("TMUX").empty();
  const auto size = terminal_size();
  auto opening =
      inside_tmux ? Command{"new-window"}
                  : Command{"new-session", "-d", "-x", std::to_string(size.columns), "-y", std::to_string(size.rows)};
  opening.insert(opening.end(),
                 {"-n", "gdb", "-P", "-F", "#{window_id}", pane_command(options, target, debuggees.front())});
  const auto window = run_tmux(loop, opening);
  const auto close_window = [&] { capture(Command{"tmux", "kill-window", "-t", window}, 5); };
  try {
    for (const auto& debuggee : debuggees) {
      if (&debuggee != &debuggees.front()) {
        run_tmux(loop, {"split-window", "-t", window, pane_command(options, target, debuggee), ";", "select-layout",
                        "-t", window, "tiled"});
      }
      run_tmux(loop,
               {"select-pane", "-t", window, "-T",
                debuggee.rank ? fmt::format("rank {}", *debuggee.rank) : fmt::format("PID {}", debuggee.process.pid)});
    }
    for (const auto& [name, value] :
         {std::pair("synchronize-panes", "on"),
          {"pane-border-status", "top"},
          {"pane-border-format",
           " #{pane_title}: #{?pane_synchronized,typing to all (F2: one),typing to one (F3: all)} "}}) {
      run_tmux(loop, {"set-option", "-w", "-t", window, name, value});
    }
  } catch (...) {
    close_window();
    throw;
  }
  if (inside_tmux) return;
  attach_to_tmux(loop, window);
  close_window();
}

}  // namespace jobtop
