// jobtop doctor.
#include <fmt/format.h>
#include <langinfo.h>

#include <clocale>

#include "common/base/error.hpp"
#include "common/base/host_list.hpp"
#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "viewer/commands/commands.hpp"
#include "viewer/transport/shell_transport.hpp"

namespace jobtop {
namespace {

class Doctor {
 public:
  Doctor(EventLoop& loop, const Options& options) : loop_(loop), options_(options) {}

  void check_this_machine();
  void check_scheduler();
  void check_target();
  bool found_problems() const { return found_problems_; }

 private:
  void say(std::string_view level, std::string_view topic, const std::string& text) {
    found_problems_ = found_problems_ || level == "problem";
    print(loop_, printable(fmt::format("  {:<8} {:<11} {}", level, topic, text)) + "\n");
  }
  // Runs the collector with `arguments`, and returns why that failed, if it did.
  std::string run_collector(const NodeRoute& route, const Command& arguments,
                            const std::function<void(std::string_view)>& on_line);
  void check_node(const NodeRoute& route);

  EventLoop& loop_;
  const Options& options_;
  bool found_problems_ = false;
};

std::string Doctor::run_collector(const NodeRoute& route, const Command& arguments,
                                  const std::function<void(std::string_view)>& on_line) {
  std::optional<int> status;
  const auto connection = route.transport->connect({{route.node}, arguments, route.collector},
                                                   {.ended = [&](int ended) { status = ended; }, .text = on_line});
  loop_.run_until([&] { return status.has_value(); }, route.transport->traits().start_timeout);
  return status == 0 ? "" : connection->explain_failure();
}

void Doctor::check_node(const NodeRoute& route) {
  print(loop_, fmt::format("On {}:\n", printable(route.node)));
  std::vector<std::string> lines;
  run_collector(route, {"--check-node", options_.settings.debugger.front()},
                [&](std::string_view line) { lines.emplace_back(line); });
  bool answered = false;
  for (const auto& line : lines) {
    if (const auto parts = split(line, '\t'); parts.size() == 3) {
      // A login's banner without a final newline may come first.
      const auto* level = parts[0].ends_with("ok") ? "ok" : parts[0].ends_with("note") ? "note" : "problem";
      say(level, parts[1], std::string(parts[2]));
      answered = true;
    }
  }
  if (!answered) {
    say("problem", "collector",
        fmt::format("{} does not run; install it beside jobtop, or name it with --collector", route.collector));
  }
}

void Doctor::check_this_machine() {
  print(loop_, fmt::format("jobtop {} on {}:\n", JOBTOP_VERSION, printable(host_name())));
  const auto type = environment_value("TERM");
  const auto colours = ask(loop_, {{"tput", "colors"}}, 2);
  std::setlocale(LC_CTYPE, "");
  const std::string encoding = nl_langinfo(CODESET);
  if (type.empty() || type == "dumb") {
    say("note", "terminal",
        fmt::format("TERM='{}' cannot show the screen; set TERM=xterm, or use jobtop report", type));
  } else if (colours.status == 3) {
    say("ok", "terminal", fmt::format("{} is not in this system's terminfo, so jobtop draws as on xterm", type));
  } else {
    say("ok", "terminal",
        fmt::format("{}, {} colours, {}", type, colours.status == 0 ? trim(colours.output) : "?",
                    encoding == "UTF-8" ? encoding : "ASCII (set LANG=C.UTF-8 for finer meters)"));
  }
  for (const auto& [program, loss] : {std::pair(options_.settings.ssh.front(), "--hosts and --launcher ssh need it"),
                                      {"tmux", "gdb on several ranks at once needs it"}}) {
    const auto path = find_program(program);
    say(path ? "ok" : "note", program, path.value_or(fmt::format("not found; {}", loss)));
  }
}

void Doctor::check_scheduler() {
  std::optional<Progress> progress(std::in_place, loop_, "asking the scheduler");
  const auto checks = find_scheduler(loop_, scheduler_choice(options_.target, options_.settings), true)->check();
  progress.reset();
  for (const auto& [level, topic, text] : checks) say(level, topic, text);
}

void Doctor::check_target() {
  const auto& target = options_.target;
  if (target.job_id.empty() && target.hosts.empty()) {
    if (find_scheduler(loop_, scheduler_choice(target, options_.settings), false)) {
      say("note", "nodes", "not checked; run jobtop doctor JOBID on a running job of yours to check its nodes");
    }
    return check_node({make_local_transport(loop_, options_.settings), host_name(), collector_path(options_.settings)});
  }
  std::unique_ptr<JobSession> session;
  try {
    session = attach(loop_, options_);
  } catch (const Failure& failure) {
    return say("problem", target.over_ssh || !target.hosts.empty() ? "ssh" : "nodes", failure.what());
  }
  std::vector<std::string> reached;
  std::vector<std::string> carried;
  for (const auto& node : session->state().nodes) {
    if (!node.is_live()) {
      say("problem", node.name, node.note);
      continue;
    }
    reached.push_back(node.name);
    if (session->route_to(node.name).collector != collector_path(options_.settings)) carried.push_back(node.name);
  }
  if (reached.empty()) return;
  const auto route = session->route_to(reached.front());
  const auto way = route.transport->traits().name;
  say("ok", way, fmt::format("a collector runs on {}", abridged_hosts(reached)));
  if (!carried.empty()) {
    say("note", "collector",
        fmt::format("not installed on {}, so it is sent along each time", abridged_hosts(carried)));
  }
  if (way != "ssh") {
    std::optional<Progress> progress(std::in_place, loop_, "trying ssh");
    const auto failure =
        run_collector({make_ssh_transport(loop_, options_.settings, true), route.node, route.collector}, {"--version"},
                      [](std::string_view) {});
    progress.reset();
    say(failure.empty() ? "ok" : "note", "ssh",
        failure.empty() ? "--launcher ssh works too" : "not needed; --launcher ssh would not work: " + failure);
  }
  check_node(route);
}

}  // namespace

int run_doctor(EventLoop& loop, const Options& options) {
  Doctor doctor(loop, options);
  doctor.check_this_machine();
  doctor.check_scheduler();
  doctor.check_target();
  if (doctor.found_problems()) {
    throw Failure("something stands in jobtop's way; the lines marked 'problem' say what to do");
  }
  return 0;
}

}  // namespace jobtop
