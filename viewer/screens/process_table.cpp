#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "viewer/screens/view.hpp"

namespace jobtop {
namespace {

constexpr int kMarkWidth = 2;

struct Slot {
  const Column* column = nullptr;
  int width = 0;
};

std::string cell_text(const Column& column, const TableRow& row) {
  return column.name == "rank" && !row.folded.empty() ? row.folded.to_string().substr(0, 40) : column.text(row);
}

// Launchers start programs by their full path, and in a narrow column the folder would hide the name.
std::string_view without_folder(std::string_view command) {
  if (!command.starts_with('/')) return command;
  return command.substr(command.substr(0, command.find(' ')).rfind('/') + 1);
}

std::vector<Slot> lay_out_columns(const ViewData& data, int width) {
  constexpr int kLeastCommandWidth = 14;
  constexpr std::size_t kMeasuredRows = 300;
  const bool has_gpus = std::any_of(data.state.nodes.begin(), data.state.nodes.end(),
                                    [](auto& node) { return node.report && !node.report->state.gpus.empty(); });
  std::vector<Slot> slots;
  for (const auto& name : data.choices.columns) {
    if ((name == "gpu" && !has_gpus) || (name == "mpi" && !has_mpi(data.state))) continue;
    auto& slot = slots.emplace_back(Slot{&column_named(name), column_named(name).width});
    if (slot.width == 0 || (slot.column->figure != nullptr && name != "rank")) continue;
    const auto first = saturating_sub(data.cursor, kMeasuredRows / 2);
    for (auto index = first; index < std::min<std::uint64_t>(data.rows.size(), first + kMeasuredRows); ++index) {
      slot.width = std::clamp(static_cast<int>(cell_text(*slot.column, data.rows[index]).size()), slot.width,
                              std::max(slot.width, width / (name == "waiting_for" ? 3 : 7)));
    }
  }
  const auto used = [&] {
    int total = kMarkWidth;
    for (const auto& slot : slots) total += slot.width + 1;
    return total;
  };
  while (used() + kLeastCommandWidth > width && slots.size() > 3) {
    slots.erase(std::max_element(slots.begin(), slots.end(),
                                 [](auto& a, auto& b) { return a.column->dispensability < b.column->dispensability; }));
  }
  const int rest = std::max(1, width - used() + 1);
  for (auto& slot : slots) slot.width = slot.width == 0 ? rest : slot.width;
  return slots;
}

bool is_growing(const ViewData& data, const TableRow& row) {
  const auto* traces = row.thread == nullptr ? data.traces_of(row) : nullptr;
  if (traces == nullptr || traces->rss.size() < 4) return false;
  const auto last = traces->rss.end() - 4;
  return std::adjacent_find(last, traces->rss.end(), [](float before, float after) {
           return before < 0 || after < before * 1.002F + 1;
         }) == traces->rss.end();
}

Style cell_style(const Column& column, const TableRow& row) {
  const auto& process = *row.process;
  if (column.name == "wait" && column.figure(row).value_or(0) >= 20) return {Tone::kCritical, true};
  if (column.name == "state") {
    return {process.state == 'R' ? Tone::kGood : process.state == 'S' ? Tone::kMuted : Tone::kCritical};
  }
  if (column.name == "rank") return row.flag ? style_of(*row.flag) : Style{Tone::kAccent};
  if (column.name == "command" && row.thread != nullptr) return {Tone::kGood};
  return is_wrapper_name(process.name) || is_launcher_name(process.name) ? kMuted : Style();
}

Line table_line(const ViewData& data, const std::vector<Slot>& slots, std::size_t index, int width, int shift) {
  const auto& row = data.rows[index];
  const bool tagged = data.tagged.contains(row.ref());
  Line line;
  line.field(tagged ? "*" : mark_of(row.flag), kMarkWidth, row.flag ? style_of(*row.flag) : Style());
  for (const auto& [column, column_width] : slots) {
    const auto text = cell_text(*column, row);
    if (column->name == "command") {
      Line command;
      if (!row.node->is_live()) {
        command.add(fmt::format("[{} old] ", spoken_duration(data.state.time - row.node->reported_at)));
      }
      if (row.depth > 0) command.add(U' ', {}, 2 * row.depth - 2).add("└ ", kMuted);
      const auto style = cell_style(*column, row);
      if (!row.folded.empty()) command.add(fmt::format("×{} ", row.folded.size()), style);
      Line words(text, style);
      if (command.width() + words.width() > column_width) words = Line(without_folder(text), style);
      line.add(command.add(words.drop_left(shift)).fit(column_width));
    } else {
      line.field(text, column_width, cell_style(*column, row), column->figure != nullptr);
    }
    if (line.width() < width) {
      line.add(column->name == "res" && is_growing(data, row) ? U'↑' : U' ', {Tone::kWarning, true});
    }
  }
  if (index == data.cursor) return line.fit(width).restyle({Tone::kSelected, tagged});
  if (tagged) return line.restyle({Tone::kWarning, true});
  return row.node->is_live() ? line : line.restyle(kMuted);
}

}  // namespace

void add_process_table(const ViewData& data, int width, int shift, Page& page) {
  const auto slots = lay_out_columns(data, width);
  Line heading;
  heading.add(U' ', {Tone::kHeading}, kMarkWidth);
  for (const auto& [column, column_width] : slots) {
    const bool sorts = column->name == data.choices.sort;
    page.hotspots.push_back({static_cast<int>(page.head.size()), heading.width(), heading.width() + column_width,
                             std::nullopt, std::string(column->name), std::nullopt});
    heading.field(column->title, column_width, {sorts ? Tone::kSelected : Tone::kHeading}, column->figure != nullptr);
    if (heading.width() < width) heading.add(!sorts ? U' ' : data.choices.descending ? U'▼' : U'▲', {Tone::kHeading});
  }
  page.head.push_back(heading.fit(width, {Tone::kHeading}));
  page.length = data.rows.size();
  page.focus = data.cursor;
  page.line = [&data, slots, width, shift](std::size_t index) { return table_line(data, slots, index, width, shift); };
}

}  // namespace jobtop
