// Debuggers and shells on the job's nodes, for both the commands and the screen.
#pragma once

#include "viewer/commands/options.hpp"
#include "viewer/session/job_session.hpp"

namespace jobtop {

struct Debuggee {
  std::string node;
  ProcessId process;
  // "rank 3 (wave)".
  std::string who;
  std::optional<Rank> rank;
  std::string directory;
  NodeRoute route;
};
// Throws Failure if it has gone, or its node does not report.
Debuggee find_debuggee(const JobSession& session, const std::string& node, ProcessId process);

// What to tell the user if debuggers on these might take their job over its memory limit; empty otherwise.
std::string memory_warning(const JobState& state, const std::vector<Debuggee>& debuggees, const Settings& settings,
                           bool all_at_once);

RelayStart debugger_start(const Options& options, const Debuggee& debuggee, RelayMode mode);

// Connects our stdin and stdout to a program on a node, and returns its status. Throws Failure if it cannot start.
int run_remote(EventLoop& loop, const NodeRoute& route, RelayStart start, bool in_tmux_pane = false);

// With the next step; empty if the program started.
std::string explain_problem(const RelayEnd& end);

// One debugger for each, in tmux panes. Inside tmux they get a new window, and this returns at once.
void debug_in_panes(EventLoop& loop, const Options& options, const ResolvedTarget& target,
                    const std::vector<Debuggee>& debuggees);

}  // namespace jobtop
