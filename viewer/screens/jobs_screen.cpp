#include "viewer/screens/jobs_screen.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "viewer/screens/widgets.hpp"

namespace jobtop {

void JobsScreen::show(JobTable table) {
  const auto chosen = has_moved_ ? selected_id() : "";
  table_ = std::move(table);
  cells_ = table_.cells();
  widths_.assign(cells_.front().size(), 0);
  for (const auto& line : cells_) {
    for (std::size_t column = 0; column < line.size(); ++column) {
      widths_[column] = std::max(widths_[column], static_cast<int>(line[column].size()));
    }
  }
  const auto& rows = table_.rows;
  const auto same = std::find_if(rows.begin(), rows.end(), [&](auto& row) { return row.state.job.id == chosen; });
  move_to(same != rows.end() ? same - rows.begin() : static_cast<std::ptrdiff_t>(cursor_));
}

void JobsScreen::move_to(std::ptrdiff_t row) {
  cursor_ = static_cast<std::size_t>(std::max<std::ptrdiff_t>(0, std::min(row, std::ssize(table_.rows) - 1)));
}

JobsScreen::Outcome JobsScreen::press(Key key) {
  message_.clear();
  const auto* binding = binding_of(key);
  if (binding == nullptr) return Outcome::kStay;
  const auto action = binding->action;
  if (action == Action::kQuit) return Outcome::kQuit;
  const std::map<Action, std::ptrdiff_t> steps{{Action::kUp, -1},
                                               {Action::kDown, 1},
                                               {Action::kPageUp, -list_height_},
                                               {Action::kPageDown, list_height_},
                                               {Action::kHome, -std::ssize(table_.rows)},
                                               {Action::kEnd, std::ssize(table_.rows)},
                                               {Action::kOpen, 0}};
  if (!steps.contains(action) || table_.rows.empty()) return Outcome::kStay;
  move_to(static_cast<std::ptrdiff_t>(cursor_) + steps.at(action));
  has_moved_ = action != Action::kHome;
  return action == Action::kOpen ? Outcome::kOpen : Outcome::kStay;
}

void JobsScreen::click(int y) {
  if (y < list_y_ || y >= list_y_ + list_height_) return;
  move_to(static_cast<std::ptrdiff_t>(top_) + y - list_y_);
  has_moved_ = true;
}

// Line 0 is the heading.
Line JobsScreen::row_line(std::size_t line, int width) const {
  const int widest_text = std::max(9, width / 8);
  const auto& cells = cells_[line];
  const auto* row = line > 0 ? &table_.rows[line - 1] : nullptr;
  const auto severity = row != nullptr ? severity_of(*row) : std::nullopt;
  const auto style = severity                                  ? style_of(*severity)
                     : row != nullptr && !row->problem.empty() ? Style{Tone::kWarning}
                                                               : kMuted;
  Line shown;
  shown.field(mark_of(severity), 3, style);
  for (std::size_t column = 0; column + 1 < cells.size(); ++column) {
    const bool is_figure = is_figure_column(cells_.front()[column]);
    shown
        .field(cells[column], std::min(widths_[column], is_figure ? width : widest_text + (column == 0 ? 4 : 0)), {},
               is_figure)
        .add(" ");
  }
  shown.add(" " + cells.back(), style).fit(width);
  return line == 0 ? shown.restyle({Tone::kHeading}) : line == cursor_ + 1 ? shown.restyle({Tone::kSelected}) : shown;
}

void JobsScreen::paint(Canvas& canvas) {
  const int width = canvas.width();
  const int most_faults = canvas.height() / 6;
  const int foot_height = canvas.height() >= 12 ? 2 : 0;
  int y = 0;
  canvas.put(0, y++, Line(" jobtop ", {Tone::kAccent, true}).add(" " + table_.headline(), kBold));
  if (!table_.notice.empty()) canvas.put(0, y++, Line(" " + table_.notice, {Tone::kWarning}));
  for (const auto& fault : table_.faults) {
    if (y > most_faults || fault.rows.size() < 2) continue;
    canvas.put(0, y++,
               Line()
                   .field(mark_of(fault.severity), 3, style_of(fault.severity))
                   .add(fault.sentence, style_of(fault.severity)));
  }
  if (!cells_.empty()) canvas.put(0, y++, row_line(0, width));
  list_y_ = y;
  list_height_ = std::max(1, canvas.height() - 1 - foot_height - y);
  const auto height = static_cast<std::size_t>(list_height_);
  top_ = std::min<std::size_t>(top_, saturating_sub(table_.rows.size(), height));
  top_ = std::clamp<std::size_t>(top_, saturating_sub(cursor_ + 1, height), cursor_);
  for (auto row = top_; row < std::min(table_.rows.size(), top_ + height); ++row) {
    canvas.put(0, y++, row_line(row + 1, width));
  }

  // A narrow table cuts the finding short.
  const auto foot = !message_.empty() ? Line(" " + message_, {Tone::kWarning, true})
                    : table_.rows.empty()
                        ? Line(" No job is in the queue.")
                        : Line(fmt::format(" {}: {}", selected_id(), verdict_on(table_.rows[cursor_])));
  y = list_y_ + list_height_;
  for (const auto& line : foot.wrapped(std::max(width, 20), 3)) {
    if (y < canvas.height() - 1) canvas.put(0, y++, line);
  }
  canvas.put(0, canvas.height() - 1,
             Line(" Enter", kBold)
                 .add(fmt::format(" {} ", verb_), {Tone::kSelected})
                 .add(" q", kBold)
                 .add(" Quit ", {Tone::kSelected}));
}

}  // namespace jobtop
