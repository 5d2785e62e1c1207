#include "viewer/screens/view_data.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

template <class Values, class Value>
void push_recent(Values& values, Value value, std::size_t most) {
  if (values.size() >= most) values.erase(values.begin());
  values.push_back(value);
}

std::vector<ProcessRow> as_tree(const std::vector<ProcessRow>& rows) {
  std::map<std::pair<const Node*, Pid>, std::vector<ProcessRow>> children;
  std::set<std::pair<const Node*, Pid>> present;
  for (const auto& row : rows) present.emplace(row.node, row.process->id.pid);
  std::vector<ProcessRow> pending;
  for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
    const std::pair parent(row->node, row->process->ppid);
    (present.contains(parent) && parent.second != row->process->id.pid ? children[parent] : pending).push_back(*row);
  }
  std::stable_sort(pending.begin(), pending.end(), [](auto& a, auto& b) { return a.node > b.node; });
  std::vector<ProcessRow> ordered;
  while (!pending.empty()) {
    const auto row = ordered.emplace_back(pending.back());
    pending.pop_back();
    for (auto child : std::exchange(children[{row.node, row.process->id.pid}], {})) {
      child.depth = static_cast<std::uint8_t>(std::min(row.depth + 1, 20));
      pending.push_back(child);
    }
  }
  return ordered;
}

// One row stands for all ranks that look the same, and the rarest come first.
void fold_alike(std::vector<TableRow>& rows, bool rarest_first) {
  const auto quarter = [](std::optional<float> percent) { return percent ? std::lround(*percent / 25) : -1; };
  std::map<std::tuple<std::string_view, std::optional<Severity>, bool, bool, long, long, long>, std::size_t>
      first_alike;
  std::vector<TableRow> kept;
  std::vector<std::vector<Rank>> ranks;
  for (auto& row : rows) {
    const auto& process = *row.process;
    const auto size = std::lround(std::log2(static_cast<double>(process.rss_bytes.value_or(0) + 16 * kMiB)) * 2);
    const auto [entry, is_new] = first_alike.try_emplace(
        {process.name, row.flag, row.node->is_live(), process.state == 'R' || process.state == 'S',
         quarter(process.cpu_percent), quarter(process.wait_percent), size},
        kept.size());
    if (!is_new && process.rank) {
      ranks[entry->second].push_back(*process.rank);
    } else if (is_new || kept.size() < 1000) {
      ranks.push_back(process.rank ? std::vector{*process.rank} : std::vector<Rank>());
      kept.push_back(std::move(row));
    }
  }
  for (std::size_t index = 0; index < kept.size(); ++index) {
    std::sort(ranks[index].begin(), ranks[index].end());
    for (const auto rank : ranks[index].size() > 1 ? ranks[index] : std::vector<Rank>()) {
      kept[index].folded.insert(rank);
    }
  }
  if (rarest_first) {
    std::stable_sort(kept.begin(), kept.end(), [](const TableRow& a, const TableRow& b) {
      return std::tuple(b.flag, !a.process->rank, a.folded.size()) <
             std::tuple(a.flag, !b.process->rank, b.folded.size());
    });
  }
  rows = std::move(kept);
}

}  // namespace

void NodeTraces::note(const NodeReport& report) {
  constexpr std::size_t kNodeValues = 240;
  constexpr std::size_t kProcessValues = 100;
  const auto& state = report.state;
  if (std::exchange(last_sample, state.time) == state.time) return;
  const auto as_byte = [](Percent percent) { return static_cast<std::uint8_t>(std::clamp(percent, 0.0F, 100.0F)); };
  push_recent(cpu, as_byte(percent_of(state.job_cpu_percent, report.summary.core_count * 100)), kNodeValues);
  push_recent(memory, as_byte(percent_of(state.memory.used_bytes.value_or(0), state.memory.limit_bytes.value_or(0))),
              kNodeValues);
  std::erase_if(processes,
                [&](const auto& entry) { return !report.detailed || state.find(entry.first.pid) == nullptr; });
  if (!report.detailed) return;
  for (const auto& process : state.processes) {
    auto& traces = processes[process.id];
    push_recent(traces.cpu, process.cpu_percent.value_or(-1), kProcessValues);
    push_recent(traces.rss, process.rss_bytes ? static_cast<float>(*process.rss_bytes) : -1, kProcessValues);
    push_recent(traces.traffic, process.read_bytes_per_second ? process.io_bytes_per_second() : -1, kProcessValues);
  }
}

void LogText::append(std::string_view bytes) {
  constexpr std::size_t kMostLines = 5000;
  constexpr std::size_t kMostLineBytes = 2000;
  const auto pieces = split(bytes, '\n');
  for (const auto& piece : pieces) {
    const bool is_last = &piece == &pieces.back();
    if (is_last && piece.empty()) break;
    if (last_is_complete) lines.emplace_back();
    auto& line = lines.back().append(piece);
    // A progress bar redraws its line after a carriage return.
    if (const auto redraw = line.substr(0, line.size() - (line.empty() ? 0 : 1)).rfind('\r');
        redraw != std::string::npos) {
      line.erase(0, redraw + 1);
    }
    if (!is_last && line.ends_with('\r')) line.pop_back();
    line.resize(std::min(line.size(), kMostLineBytes));
    last_is_complete = !is_last;
    if (lines.size() > kMostLines) lines.pop_front();
  }
}

const ProcessTraces* ViewData::traces_of(const ProcessRow& row) const {
  const auto& processes = traces.at(static_cast<std::size_t>(row.node - state.nodes.data())).processes;
  const auto found = processes.find(row.process->id);
  return found == processes.end() ? nullptr : &found->second;
}

std::vector<Episode> ViewData::findings() const {
  const auto& episodes = history.episodes();
  std::vector<Episode> listed;
  for (const auto& finding : state.findings) {
    // The view shows the account in its place.
    if (finding.is_end()) continue;
    const auto open = std::find_if(episodes.rbegin(), episodes.rend(),
                                   [&](auto& episode) { return episode.finding.kind == finding.kind; });
    listed.push_back({finding, open != episodes.rend() ? open->first_seen : state.time, state.time, false});
  }
  std::copy_if(episodes.rbegin(), episodes.rend(), std::back_inserter(listed),
               [](const Episode& episode) { return episode.is_over; });
  // What they called for was decided before the findings that stand now.
  for (auto& episode : listed) {
    if (episode.is_over) episode.finding.request_advice.clear();
  }
  return listed;
}

bool row_matches(const ProcessRow& row, std::string_view text) {
  const auto& process = *row.process;
  const auto wanted = lower_case(text);
  return contains(lower_case(process.program->command), wanted) || contains(lower_case(process.name), wanted) ||
         contains(lower_case(row.node->name), wanted) || std::to_string(process.id.pid) == wanted;
}

std::vector<TableRow> build_rows(const JobState& state, const TableChoices& choices, const Node* only_node) {
  constexpr std::size_t kMostUnfoldedRows = 200;
  const auto by_process = [](const NodePid& process) {
    return std::pair<std::string_view, Pid>(process.node, process.pid);
  };
  std::map<std::pair<std::string_view, Pid>, Severity> flags;
  for (const auto& finding : state.findings) {
    for (const auto& process : finding.processes) {
      if (finding.severity > Severity::kInfo) flags.try_emplace(by_process(process), finding.severity);
    }
  }
  std::set<std::pair<std::string_view, Pid>> only;
  for (const auto& process : choices.only) only.insert(by_process(process));

  auto plain = rows_of(state, only_node);
  std::erase_if(plain, [&](const ProcessRow& row) {
    return (!only.empty() && !only.contains({row.node->name, row.process->id.pid})) ||
           (!choices.filter.empty() && !row_matches(row, choices.filter));
  });
  if (!choices.sort.empty()) sort_rows(plain, column_named(choices.sort), choices.descending);
  if (choices.tree) plain = as_tree(plain);
  std::vector<TableRow> rows;
  rows.reserve(plain.size());
  for (const auto& row : plain) {
    const auto flag = flags.find({row.node->name, row.process->id.pid});
    rows.push_back({row, flag == flags.end() ? std::nullopt : std::optional(flag->second), {}});
  }
  if (!choices.tree && choices.fold.value_or(rows.size() > kMostUnfoldedRows && only_node == nullptr && only.empty())) {
    fold_alike(rows, choices.sort.empty());
  } else if (!choices.tree && choices.sort.empty()) {
    std::stable_sort(rows.begin(), rows.end(), [](const TableRow& a, const TableRow& b) { return a.flag > b.flag; });
  }
  if (!choices.threads) return rows;

  std::vector<TableRow> with_threads;
  for (const auto& row : rows) {
    with_threads.push_back(row);
    for (const auto& thread : row.process->threads) {
      if (row.process->thread_count > 1) {
        with_threads.push_back(
            {{row.node, row.process, &thread, static_cast<std::uint8_t>(row.depth + 1)}, std::nullopt, {}});
      }
    }
  }
  return with_threads;
}

}  // namespace jobtop
