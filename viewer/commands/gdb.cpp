// jobtop gdb and jobtop gdbserver.
#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "common/base/error.hpp"
#include "common/base/host_list.hpp"
#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "viewer/commands/commands.hpp"
#include "viewer/commands/debugging.hpp"
#include "viewer/commands/detail.hpp"
#include "viewer/report/columns.hpp"
#include "viewer/transport/remote_program.hpp"
#include "viewer/transport/shell_transport.hpp"

namespace jobtop {
namespace {

NodeNames nodes_of_debuggees(const JobState& state, const Options& options) {
  if (options.process) return {options.process->node};
  NodeNames nodes;
  for (const auto& node : state.nodes) {
    const auto has_one = [&](const RankGroup& group) {
      return options.ranks && group.ranks.intersects(*options.ranks);
    };
    if (node.report && std::ranges::any_of(node.report->summary.groups, has_one)) nodes.push_back(node.name);
  }
  return nodes;
}

std::vector<Debuggee> choose_debuggees(const JobSession& session, const Options& options) {
  const auto& state = session.state();
  if (const auto& wanted = options.process) {
    const auto* node = state.find(wanted->node);
    const auto* process = node != nullptr && node->report ? node->report->state.find(wanted->pid) : nullptr;
    if (process == nullptr) {
      throw Failure(fmt::format("{} has no process {}:{}; jobtop report lists those that it has", state.job.title(),
                                wanted->node, wanted->pid));
    }
    return {find_debuggee(session, wanted->node, process->id)};
  }
  const auto wanted = options.ranks.value_or(RankSet());
  std::map<Rank, std::vector<ProcessRow>> candidates;
  RankSet existing;
  for (const auto& row : rows_of(state)) {
    const auto& process = *row.process;
    if (!process.leads_rank || !process.rank || (!options.step.empty() && process.step != options.step)) continue;
    existing.insert(*process.rank);
    if (wanted.contains(*process.rank)) candidates[*process.rank].push_back(row);
  }
  if (const auto missing = wanted - existing; !missing.empty()) {
    for (const auto& node : state.nodes) {
      if (!node.report || node.report->detailed || !options.step.empty()) continue;
      for (const auto& group : node.report->summary.groups) existing |= group.ranks;
    }
    if (existing.contains(missing)) {
      throw Failure(
          fmt::format("the node of {} did not list its processes in time; try again", describe_ranks(missing)));
    }
    if (const auto absent = state.absent_nodes(); !absent.empty()) {
      throw Failure(fmt::format("{} may be on {}, which does not report; jobtop report says why",
                                describe_ranks(missing), abridged_hosts(absent)));
    }
    throw Failure(fmt::format(
        "{} has no {}{}; {}", state.job.title(), describe_ranks(missing),
        options.step.empty() ? "" : " in step " + options.step,
        existing.empty() ? "name a process with --process NODE:PID" : "it has " + describe_ranks(existing)));
  }
  std::vector<Debuggee> debuggees;
  for (const auto& [rank, rows] : candidates) {
    std::vector<std::string> names;
    for (const auto& row : rows) {
      names.push_back(fmt::format("{}:{} ({}{})", row.node->name, row.process->id.pid, row.process->name,
                                  row.process->step.empty() ? "" : ", step " + row.process->step));
    }
    if (rows.size() > 1) {
      throw UsageError(
          fmt::format("rank {} is ambiguous: {}; choose with --step or --process", rank, join(names, ", ")));
    }
    debuggees.push_back(find_debuggee(session, rows.front().node->name, rows.front().process->id));
  }
  return debuggees;
}

// One at a time on each node, because every gdb takes the job's memory and a CPU.
int debug_unattended(EventLoop& loop, const Options& options, const std::vector<Debuggee>& debuggees) {
  constexpr std::size_t kMostAtOnce = 16;
  // Output waits in memory for that of the ranks before it.
  const Bytes most_bytes = std::max<Bytes>(64 * kKiB, 256 * kMiB / debuggees.size());
  struct Run {
    const Debuggee* debuggee = nullptr;
    std::string output;
    std::optional<RemoteProgram> program;
    std::optional<RelayEnd> end;
  };
  std::list<Run> runs;
  for (const auto& debuggee : debuggees) runs.emplace_back().debuggee = &debuggee;
  std::size_t failures = 0;
  while (!runs.empty()) {
    std::set<std::string> busy_nodes;
    for (auto& run : runs) {
      if (const auto* end = run.program ? run.program->end() : nullptr) {
        run.end = *end;
        run.program.reset();
      }
      if (run.end || busy_nodes.size() >= kMostAtOnce || !busy_nodes.insert(run.debuggee->node).second || run.program) {
        continue;
      }
      run.program.emplace(loop, run.debuggee->route, debugger_start(options, *run.debuggee, RelayMode::kPipes),
                          [&run, most_bytes](const RelayData& data) {
                            if (run.output.size() > most_bytes) return;
                            run.output += data.bytes;
                            if (run.output.size() > most_bytes) {
                              run.output += "\njobtop: the rest is left out; take this rank alone to see it\n";
                            }
                          });
      run.program->send(RelayData{.ends_input = true});
    }
    for (; !runs.empty() && runs.front().end; runs.pop_front()) {
      const auto& run = runs.front();
      const auto end = run.end.value_or(RelayEnd());
      const auto text = run.output + explain_problem(end);
      for (const auto line : words(text, "\n")) {
        print(loop, fmt::format("rank {}: {}\n", run.debuggee->rank.value_or(0), printable(line)));
      }
      failures += end.status != 0 ? 1 : 0;
    }
    loop.run_once(0.1);
    loop.check_stop();
  }
  if (failures > 0) {
    throw Failure(fmt::format("gdb failed on {}; their lines above say why", counted(failures, "rank")));
  }
  return 0;
}

}  // namespace

int run_gdb(EventLoop& loop, const Options& options) {
  const auto& arguments = options.debugger_arguments;
  const bool is_batch = std::any_of(arguments.begin(), arguments.end(), [](auto& word) {
    return word.starts_with("-batch") || word.starts_with("--batch");
  });
  const auto mode = options.subcommand == Subcommand::kGdbServer ? RelayMode::kGdbServer
                    : is_interactive() && !is_batch              ? RelayMode::kTerminal
                                                                 : RelayMode::kPipes;
  if (options.start_ticks && options.process) {
    const auto target = locate(loop, options);
    const Debuggee known{.node = options.process->node, .process = {options.process->pid, *options.start_ticks}};
    const NodeRoute route{target.transport_for(target.job), known.node, collector_path(options.settings)};
    // A transport may need to learn of the node first.
    bool is_probed = false;
    const auto probe = route.transport->probe({known.node}, [&](const Probe& /*probe*/) { is_probed = true; });
    loop.run_until([&] { return is_probed; });
    return run_remote(loop, route, debugger_start(options, known, mode), true) == 0 ? 0 : kExitFailure;
  }

  auto session = attach(loop, options);
  await_detail(loop, *session, nodes_of_debuggees(session->state(), options));
  const auto debuggees = choose_debuggees(*session, options);
  const auto target = session->target();
  const auto warning =
      options.force || mode == RelayMode::kGdbServer
          ? ""
          : memory_warning(session->state(), debuggees, options.settings, mode == RelayMode::kTerminal);
  if (!warning.empty() && !(is_interactive() && confirm(loop, fmt::format("Warning: {}. Attach anyway?", warning)))) {
    throw Failure(warning + "; use jobtop stacks, which needs far less, or insist with --force");
  }
  // A collector that was uploaded to its node exists only as long as it runs.
  if (std::all_of(debuggees.begin(), debuggees.end(),
                  [&](auto& debuggee) { return debuggee.route.collector == collector_path(options.settings); })) {
    session.reset();
  }

  if (debuggees.size() == 1) {
    const auto& debuggee = debuggees.front();
    const int status = run_remote(loop, debuggee.route, debugger_start(options, debuggee, mode));
    if (mode != RelayMode::kGdbServer) loop.check_stop();
    return status == 0 ? 0 : kExitFailure;
  }
  if (mode == RelayMode::kPipes) return debug_unattended(loop, options, debuggees);
  debug_in_panes(loop, options, target, debuggees);
  // Panes in a window of their own need a moment to start from that collector.
  if (session) loop.run_until([] { return false; }, 5);
  return 0;
}

}  // namespace jobtop
