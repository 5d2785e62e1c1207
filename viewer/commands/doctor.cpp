// jobtop doctor.
#include <fmt/format.h>
#include <langinfo.h>

#include <clocale>

#include "common/base/error.hpp"
#include "common/base/host_list.hpp"
#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "viewer/commands/commands.hpp"

namespace jobtop {
namespace {

class Doctor {
 public:
  Doctor(EventLoop& loop, const Options& options) : loop_(loop), options_(options) {}

  void check_this_machine();
  void check_slurm();
  void check_target();
  bool found_problems() const { return found_problems_; }

 private:
  void say(std::string_view level, std::string_view topic, const std::string& text) {
    found_problems_ = found_problems_ || level == "problem";
    print(loop_, printable(fmt::format("  {:<8} {:<10} {}", level, topic, text)) + "\n");
  }
  Captured ask_with_progress(const std::string& activity, const Command& command) {
    const Progress progress(loop_, activity);
    return ask(loop_, command, kSlurmTimeout);
  }
  void check_node(const Route& route, const std::string& node);

  EventLoop& loop_;
  const Options& options_;
  bool found_problems_ = false;
};

void Doctor::check_node(const Route& route, const std::string& node) {
  print(loop_, fmt::format("On {}:\n", printable(node)));
  std::string output;
  Subprocess check(
      loop_, route.start({node}, {"--check-node", options_.settings.debugger.front()}), route.cleanup(),
      [&](std::string_view bytes) { output += bytes; }, [](std::string_view) {});
  loop_.run_until([&] { return check.status().has_value(); }, route.start_timeout());
  bool answered = false;
  for (auto line : words(output, "\n")) {
    if (line.starts_with("0: ")) line.remove_prefix(3);
    if (const auto parts = split(line, '\t'); parts.size() == 3) {
      say(parts[0], parts[1], std::string(parts[2]));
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
  const auto colours = ask(loop_, {"tput", "colors"}, 2);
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

void Doctor::check_slurm() {
  const auto answer = ask_with_progress("asking Slurm", {"srun", "--version"});
  const auto parts = words(answer.output, " .\n");
  if (answer.status == 127) return say("note", "Slurm", "not found; --hosts, --pid and --local work without it");
  const auto major = parts.size() > 2 ? parse_number<int>(parts[1]) : std::nullopt;
  if (!major) {
    return say("problem", "Slurm",
               fmt::format("srun does not run ({}); load Slurm's module", last_complaint(answer.errors)));
  }
  const auto version = std::string(trim(answer.output));
  if (*major >= 22) {
    say("ok", "Slurm", version);
  } else {
    say("note", "Slurm", version + "; before 22.05 a side step may wait for memory or GPUs, so prefer --launcher ssh");
  }
  const auto trouble = squeue_trouble(ask_with_progress("asking Slurm", squeue_command("")));
  say(trouble.empty() ? "ok" : "problem", "controller", trouble.empty() ? "answers" : trouble);
}

void Doctor::check_target() {
  const auto& target = options_.target;
  if (target.job_id.empty() && target.hosts.empty()) {
    if (find_program("srun")) {
      say("note", "steps", "not checked; run jobtop doctor JOBID on a running job of yours to check its nodes");
    }
    return check_node(make_route(Launcher::kLocal, options_.settings, {{.nodes = {host_name()}}}), host_name());
  }
  std::unique_ptr<JobSession> session;
  const auto* topic = target.over_ssh || !target.hosts.empty() ? "ssh" : "steps";
  try {
    session = attach(loop_, options_);
  } catch (const Failure& failure) {
    return say("problem", topic, failure.what());
  }
  std::vector<std::string> reached;
  std::vector<std::string> carried;
  for (const auto& node : session->state().nodes) {
    if (!node.is_live()) {
      say("problem", node.name, node.note);
      continue;
    }
    reached.push_back(node.name);
    if (session->route_to(node.name).collector != session->target().route.collector) carried.push_back(node.name);
  }
  if (reached.empty()) return;
  say("ok", topic, fmt::format("a collector runs on {}", abridged_hosts(reached)));
  if (!carried.empty()) {
    say("note", "collector",
        fmt::format("not installed on {}, so it is sent along each time", abridged_hosts(carried)));
  }
  if (auto by_ssh = session->target().route; by_ssh.launcher == Launcher::kSrun) {
    by_ssh.launcher = Launcher::kSsh;
    const auto answer = ask_with_progress("trying ssh", by_ssh.start({reached.front()}, {"--version"}));
    say(answer.status == 0 ? "ok" : "note", "ssh",
        answer.status == 0
            ? "--launcher ssh works too"
            : fmt::format("--launcher ssh would fail ({}); steps suffice", last_complaint(answer.errors)));
  }
  check_node(session->route_to(reached.front()), reached.front());
}

}  // namespace

int run_doctor(EventLoop& loop, const Options& options) {
  Doctor doctor(loop, options);
  doctor.check_this_machine();
  doctor.check_slurm();
  doctor.check_target();
  if (doctor.found_problems()) {
    throw Failure("something stands in jobtop's way; the lines marked 'problem' say what to do");
  }
  return 0;
}

}  // namespace jobtop
