// All that views are drawn from: the job, its past, and what the user has chosen.
#pragma once

#include <deque>
#include <set>

#include "viewer/report/columns.hpp"
#include "viewer/report/profile_report.hpp"
#include "viewer/report/report_data.hpp"
#include "viewer/report/stack_groups.hpp"
#include "viewer/screens/keys.hpp"

namespace jobtop {

// Recent values, the latest last. Negative where unknown.
using Trace = std::deque<float>;

struct ProcessTraces {
  Trace cpu;
  Trace rss;
  Trace traffic;
};

struct NodeTraces {
  // As percentages of what the job has; bytes keep 10,000 nodes small.
  std::vector<std::uint8_t> cpu;
  std::vector<std::uint8_t> memory;
  // Only of nodes that send detail.
  std::map<ProcessId, ProcessTraces> processes;
  Seconds last_sample = -1;

  void note(const NodeReport& report);
};

struct ProcessRef {
  std::string node;
  ProcessId id;
  auto operator<=>(const ProcessRef&) const = default;
};

struct TableRow : ProcessRow {
  // The most severe finding that names it.
  std::optional<Severity> flag;
  // Set when it stands for several alike ranks.
  RankSet folded;

  ProcessRef ref() const { return {node->name, process->id}; }
};

struct TableChoices {
  std::vector<std::string> columns;
  // Empty: what findings name comes first, then ranks in order.
  std::string sort;
  bool descending = true;
  std::string filter;
  // Set by Enter on a finding.
  std::vector<NodePid> only;
  bool tree = false;
  bool threads = false;
  // Unset: only when there are many ranks.
  std::optional<bool> fold;
};

struct LogText {
  std::string path;
  std::deque<std::string> lines;
  bool last_is_complete = true;
  // Why there is none.
  std::string problem;

  // Keeps the last few thousand lines.
  void append(std::string_view bytes);
};

struct ViewData {
  JobState state;
  JobHistory history;
  std::vector<NodeTraces> traces;
  LogText log;
  std::vector<std::vector<ProcessStacks>> stack_samples;
  bool awaiting_stacks = false;
  // The last that was taken, and while another is being taken, how long that lasts and when it began.
  std::vector<ProfileLine> profile_lines;
  std::optional<std::pair<Seconds, Seconds>> profiling;
  // The last time in a recording that is being replayed.
  std::optional<Seconds> replay_end;

  TableChoices choices;
  std::vector<TableRow> rows;
  std::size_t cursor = 0;
  std::size_t node = 0;
  std::set<ProcessRef> tagged;
  std::string search;
  bool paused = false;
  // It was opened from a table of jobs.
  bool can_go_back = false;

  const TableRow* selected() const { return cursor < rows.size() ? &rows[cursor] : nullptr; }
  const Node* current_node() const { return node < state.nodes.size() ? &state.nodes[node] : nullptr; }
  const ProcessTraces* traces_of(const ProcessRow& row) const;
  // Those that stand, the most urgent first, then those that are over, the latest first.
  std::vector<Episode> findings() const;
};

// The rows that `choices` select, in their order; with `only_node`, of that node alone.
std::vector<TableRow> build_rows(const JobState& state, const TableChoices& choices, const Node* only_node);
// In any letter case.
bool row_matches(const ProcessRow& row, std::string_view text);

}  // namespace jobtop
