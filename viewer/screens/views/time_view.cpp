// Where the time goes: for the job, for all ranks side by side, and by function.

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

#include "viewer/screens/view.hpp"

namespace jobtop {
namespace {

// A column for each rank, or for as many as it takes, as high as the most that one of them works.
Lines rank_chart(const JobState& state, Size size) {
  constexpr int kAxisWidth = 6;
  constexpr int kMostColumnWidth = 8;
  const auto columns = rank_columns(state, static_cast<std::size_t>(std::max(1, size.width - kAxisWidth - 1)));
  if (columns.size() < 2) return {};
  const int step = std::clamp((size.width - kAxisWidth - 1) / static_cast<int>(columns.size()), 1, kMostColumnWidth);
  const int filled = step > 2 ? step - 1 : step;
  const auto each = columns.front().last + 1;
  Lines lines{Line(" Work by rank", kBold)
                  .add(each > 1 ? fmt::format("  the most of each {}", each) : "", kMuted)
                  .add("  the rest is MPI or sleep", kMuted)};
  for (int row = size.height; row-- > 0;) {
    auto& line = lines.emplace_back().field(row == size.height - 1 ? "100% "
                                            : row == 0             ? "0% "
                                                                   : "",
                                            kAxisWidth, kMuted, true);
    for (const auto& column : columns) {
      const auto level = column.work.value_or(0) * static_cast<float>(size.height) - 100 * static_cast<float>(row);
      const auto glyph = row == 0 && !column.work ? U'?' : row == 0 || level >= 8 ? level_glyph(level) : U' ';
      line.add(glyph,
               {column.is_slow ? Tone::kCritical
                : column.work  ? Tone::kGood
                               : Tone::kMuted},
               filled)
          .add(U' ', {}, step - filled);
    }
  }
  // A slow rank's number goes first, and the others where there is room.
  std::string numbers(static_cast<std::size_t>(std::max(0, size.width - kAxisWidth)), ' ');
  for (const bool slow : {true, false}) {
    for (std::size_t index = 0; index < columns.size(); ++index) {
      const auto text = fmt::format("{}{}", slow ? "!" : "", columns[index].first);
      const auto at = index * static_cast<std::size_t>(step);
      const auto from = saturating_sub(at, slow || step > 1 ? 1 : 3);
      if (columns[index].is_slow != slow || at + text.size() > numbers.size() ||
          numbers.find_first_not_of(' ', from) <= at + text.size()) {
        continue;
      }
      numbers.replace(at, text.size(), text);
    }
  }
  lines.push_back(Line().field("rank ", kAxisWidth, kMuted, true).add(numbers, {Tone::kAccent}));
  return lines;
}

class TimeView : public View {
 public:
  TimeView() : View({.title = "Time", .keys = {'7'}, .help = "time: by rank, and a profile"}) {}
  Page page(const ViewData& data, Size size) const override;
  std::vector<Action> handle(Action action, const ViewData& data, Navigator& /*screen*/) override {
    return {action == Action::kOpen || (action == Action::kShowView && data.profile_lines.empty()) ? Action::kProfile
                                                                                                   : action};
  }
  std::vector<ProcessRef> targets(const ViewData& data) const override {
    return {data.tagged.begin(), data.tagged.end()};
  }
};

Page TimeView::page(const ViewData& data, Size size) const {
  Page page;
  const auto split = totals_of(data.state).time_split;
  page.head.push_back(Line(" Time ", {Tone::kAccent})
                          .add(split ? time_bar(*split, totals_of(data.state).has_only_collectives, size.width - 6)
                                     : Line("is known only of ranks and busy processes", kMuted)));
  append(page.head, rank_chart(data.state, {size.width, std::clamp(size.height / 5, 1, 8)}));
  auto title =
      fmt::format(" Profile   Enter takes one of {}",
                  data.tagged.empty() ? "all ranks; tag ranks (Space, in view 1) for only those" : "the tagged ranks");
  if (data.replay_end || data.state.postmortem) title = " A profile needs a running job.";
  if (const auto profiling = data.profiling) {
    title = fmt::format(" Sampling… {:.0f} of {:.0f} s",
                        std::clamp(data.state.time - profiling->second, 0.0, profiling->first), profiling->first);
  }
  page.head.push_back(Line(title).fit(size.width).restyle({Tone::kHeading}));
  Lines lines;
  for (const auto& [text, role] : data.profile_lines) {
    if (role == ProfileLine::kNote) {
      append(lines, Line(" " + text, {Tone::kWarning}).wrapped(size.width, 1));
    } else {
      lines.push_back(Line(" " + text, role == ProfileLine::kHeading ? kBold : Style()).drop_left(viewport.shift));
    }
  }
  page.set_lines(std::move(lines));
  return page;
}

}  // namespace

std::unique_ptr<View> make_time_view() { return std::make_unique<TimeView>(); }

}  // namespace jobtop
