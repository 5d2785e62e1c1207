#include "viewer/report/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

using Row = const ProcessRow&;
using Figure = std::optional<double>;

template <class Number>
Figure figure_of(std::optional<Number> number) {
  return number ? Figure(static_cast<double>(*number)) : std::nullopt;
}

Figure rank(Row row) { return figure_of(row.process->rank); }
Figure pid(Row row) { return row.thread != nullptr ? row.thread->tid : row.process->id.pid; }
Figure ppid(Row row) { return row.process->ppid; }
Figure cpu(Row row) { return figure_of(row.thread != nullptr ? row.thread->cpu_percent : row.process->cpu_percent); }
Figure wait(Row row) { return figure_of(row.thread != nullptr ? row.thread->wait_percent : row.process->wait_percent); }
Figure resident(Row row) { return figure_of(row.process->rss_bytes); }
Figure swapped(Row row) { return figure_of(row.process->swap_bytes); }
Figure reading(Row row) { return figure_of(row.process->read_bytes_per_second); }
Figure writing(Row row) { return figure_of(row.process->write_bytes_per_second); }
Figure threads(Row row) { return row.process->thread_count; }
Figure last_cpu(Row row) { return figure_of(row.thread != nullptr ? row.thread->last_cpu : row.process->last_cpu); }
Figure cpu_time(Row row) { return row.process->cpu_time; }

Figure memory_share(Row row) {
  const auto total = row.node->report->state.memory.node_total_bytes;
  return total && row.process->rss_bytes ? Figure(percent_of(*row.process->rss_bytes, *total)) : std::nullopt;
}

template <Figure (*Read)(Row), int Decimals = 0>
std::string as_number(Row row) {
  const auto figure = Read(row);
  return figure ? fmt::format("{:.{}f}", *figure, Decimals) : std::string(kUnknown);
}

template <Figure (*Read)(Row)>
std::string as_bytes(Row row) {
  const auto figure = Read(row);
  return row.thread != nullptr ? "" : short_bytes(figure ? std::optional(static_cast<Bytes>(*figure)) : std::nullopt);
}

// "0:1.2G", by the GPU's place among the job's on that node.
std::string gpus_used(Row row) {
  std::vector<std::string> uses;
  const auto& gpus = row.node->report->state.gpus;
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    for (const auto& user : gpus[index].users.value_or(std::vector<GpuUser>())) {
      if (user.pid == row.process->id.pid) uses.push_back(fmt::format("{}:{}", index, short_bytes(user.memory_bytes)));
    }
  }
  const bool unknown = std::any_of(gpus.begin(), gpus.end(), [](const GpuState& gpu) { return !gpu.users; });
  return uses.empty() && unknown ? std::string(kUnknown) : join(uses, ",");
}

std::string command(Row row) {
  if (row.thread != nullptr) return row.thread->name;
  return row.process->program->command.empty() ? fmt::format("[{}]", row.process->name) : row.process->program->command;
}

constexpr std::array<Column, 20> kColumns{{
    {"rank", "RANK", "MPI or task rank", 5, 0,
     [](Row row) { return row.process->rank ? std::to_string(*row.process->rank) : "-"; }, rank},
    {"node", "NODE", "node name", 4, 1, [](Row row) { return row.node->name; }, nullptr},
    {"step", "STEP", "Slurm step", 4, 9, [](Row row) { return row.process->step; }, nullptr},
    {"pid", "PID", "process or thread id", 7, 3, as_number<pid>, pid},
    {"ppid", "PPID", "parent's id", 7, 9, as_number<ppid>, ppid},
    {"state", "S", "R runs, S sleeps, D is blocked, T is stopped", 1, 4,
     [](Row row) { return std::string(1, row.thread != nullptr ? row.thread->state : row.process->state); }, nullptr},
    {"cpu", "CPU%", "CPU time; 100 is one CPU", 5, 0, as_number<cpu>, cpu},
    {"wait", "WAIT%", "ready to run, but waiting for a CPU", 6, 1, as_number<wait>, wait},
    {"res", "RES", "resident memory", 5, 2, as_bytes<resident>, resident},
    {"mem", "%MEM", "RES as a share of the node's RAM", 5, 7, as_number<memory_share, 1>, memory_share},
    {"swap", "SWAP", "memory swapped out", 5, 9, as_bytes<swapped>, swapped},
    {"read", "READ/s", "bytes read from files and pipes", 7, 9, as_bytes<reading>, reading},
    {"write", "WRITE/s", "bytes written to files and pipes", 8, 9, as_bytes<writing>, writing},
    {"threads", "THR", "number of threads", 4, 6, as_number<threads>, threads},
    {"affinity", "AFFINITY", "the CPUs that it may run on", 8, 2,
     [](Row row) { return (row.thread != nullptr ? row.thread->affinity : row.process->affinity).to_string(); },
     nullptr},
    {"on", "ON", "the CPU that it last ran on", 3, 5, as_number<last_cpu>, last_cpu},
    {"time", "TIME", "CPU time since it started", 10, 9, [](Row row) { return clock_time(row.process->cpu_time); },
     cpu_time},
    {"gpu", "GPU", "its GPUs, and its memory on each", 3, 4, gpus_used, nullptr},
    {"wchan", "WCHAN", "where in the kernel it sleeps", 5, 9,
     [](Row row) { return row.thread != nullptr ? row.thread->wchan : row.process->wchan; }, nullptr},
    {"command", "COMMAND", "command line", 0, 0, command, nullptr},
}};

auto natural_order(Row row) {
  return std::tuple(!row.process->leads_rank, row.process->rank.value_or(IdSet::kMaxId), row.node, row.process->id.pid);
}

}  // namespace

std::span<const Column> all_columns() { return kColumns; }

const Column& column_named(std::string_view name) {
  return *std::find_if(kColumns.begin(), kColumns.end() - 1, [&](const Column& column) { return column.name == name; });
}

void sort_rows(std::vector<ProcessRow>& rows, const Column& column, bool descending) {
  struct Keyed {
    Figure figure;
    std::string text;
    ProcessRow row;
  };
  std::vector<Keyed> keyed;
  keyed.reserve(rows.size());
  for (const auto& row : rows) {
    if (column.name == "node") {
      // In the job's order, in which n2 comes before n10.
      keyed.push_back({static_cast<double>(row.node - rows.front().node), "", row});
    } else {
      keyed.push_back(column.figure != nullptr ? Keyed{column.figure(row), "", row} : Keyed{0, column.text(row), row});
    }
  }
  std::sort(keyed.begin(), keyed.end(), [&](const Keyed& a, const Keyed& b) {
    if (a.figure.has_value() != b.figure.has_value()) return a.figure.has_value();
    if (a.figure != b.figure) return (a.figure < b.figure) != descending;
    if (a.text != b.text) return (a.text < b.text) != descending;
    return natural_order(a.row) < natural_order(b.row);
  });
  for (std::size_t index = 0; index < rows.size(); ++index) rows[index] = keyed[index].row;
}

std::vector<ProcessRow> rows_of(const JobState& state, const Node* only_node) {
  std::vector<ProcessRow> rows;
  for (const auto& node : state.nodes) {
    if (!node.report || (only_node != nullptr && only_node != &node)) continue;
    for (const auto& process : node.report->state.processes) rows.push_back({&node, &process});
  }
  std::stable_sort(rows.begin(), rows.end(), [](Row a, Row b) { return natural_order(a) < natural_order(b); });
  return rows;
}

}  // namespace jobtop
