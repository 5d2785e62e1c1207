// The log, the merged stacks and the help.
#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.hpp"
#include "viewer/screens/view.hpp"

namespace jobtop {

Page log_view(const ViewData& data, Size size) {
  const auto& log = data.log;
  Page page;
  const auto hint = fmt::format(" {}{} ", data.state.log_paths().size() > 1 ? "e other stream  " : "",
                                data.following ? "following" : "F follows");
  page.head = {Line()
                   .field(" " + (log.path.empty() ? "Log" : log.path), size.width - static_cast<int>(hint.size()))
                   .add(hint)
                   .restyle({Tone::kHeading})};
  if (log.lines.empty()) {
    append(page.head, Line(" " + (log.problem.empty() ? "Nothing has been written yet." : log.problem), kMuted)
                          .wrapped(size.width, 1));
  }
  page.length = log.lines.size();
  page.line = [&data, wanted = lower_case(data.search)](std::size_t index) {
    const auto& text = data.log.lines[index];
    return Line(text, !wanted.empty() && contains(lower_case(text), wanted) ? Style{Tone::kSelected} : Style())
        .drop_left(data.shift);
  };
  return page;
}

Page stacks_view(const ViewData& data, Size size) {
  const auto& stacks = data.stacks;
  Page page;
  const auto title = data.awaiting_stacks ? " Taking stacks…"
                     : stacks.samples == 0
                         ? " No stacks have been taken."
                         : fmt::format(" {}   b again   g gdb   z {}   H other threads",
                                       counted(stacks.samples, "sample"), data.fold_frames ? "unfold" : "fold");
  page.head = {Line(title).fit(size.width).restyle({Tone::kHeading})};
  Lines lines;
  for (std::size_t index = 0; index < stacks.groups.size() && stacks.groups[index].is_main; ++index) {
    if (index == data.item) page.focus = lines.size();
    for (auto& line : Line(" " + stacks.groups[index].sentence(), {Tone::kPlain, index == 0}).wrapped(size.width, 3)) {
      lines.push_back(index == data.item ? line.fit(size.width).restyle({Tone::kSelected}) : line);
    }
  }
  for (const auto& group : stacks.unavailable) {
    append(lines, Line(" no stack of " + group.sentence(), {Tone::kWarning}).wrapped(size.width, 3));
  }
  if (stacks.stopped_threads > 0) append(lines, Line(" " + stacks.stop_notice(), kMuted).wrapped(size.width, 3));
  for (const bool main_threads : {true, false}) {
    const auto tree = stack_tree(stacks, main_threads);
    if (!tree.empty()) lines.push_back(main_threads ? Line() : Line(" Other threads", kBold));
    for (const auto& branch : tree) {
      auto line = Line()
                      .add(U' ', {}, 1 + std::min(branch.depth * 2, size.width / 3))
                      .add(branch.depth > 0 ? "└ " : "", kMuted);
      if (!branch.who.empty()) line.add("[" + branch.who + "] ", {Tone::kAccent, true});
      lines.push_back(line.add(branch.text, {Tone::kPlain, branch.group == data.item}).drop_left(data.shift));
    }
  }
  page.set_lines(std::move(lines));
  return page;
}

Page help_view(const ViewData& /*data*/, Size size) {
  constexpr int kColumnWidth = 40;
  Lines entries;
  for (const auto& binding : key_bindings()) {
    if (!binding.section.empty()) entries.emplace_back(" " + std::string(binding.section), kBold);
    std::vector<std::string> names;
    for (const Key key : binding.keys) names.push_back(name_of_key(key));
    entries.push_back(Line().field(join(names, " "), 7, {Tone::kAccent, true}, true).add(" ").add(binding.help));
  }
  const auto columns = static_cast<std::size_t>(std::clamp(size.width / kColumnWidth, 1, 4));
  Lines lines((entries.size() + columns - 1) / columns);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    lines[index % lines.size()].add(entries[index].fit(kColumnWidth));
  }
  lines.emplace_back();
  lines.emplace_back(" Columns", kBold);
  for (const auto& column : all_columns()) {
    lines.push_back(Line().field(column.title, 9, {Tone::kAccent, true}, true).add(" ").add(column.meaning));
  }
  lines.emplace_back();
  append(lines, Line(" Marks: !! critical, ! warning, * tagged, ↑ memory rising, ×8 stands for eight alike, ? could "
                     "not be read. In a node's strip each "
                     "cell is a CPU, and a digit counts the threads that queue on it.")
                    .wrapped(size.width, 1));
  Page page{.head = {Line(" Keys. Up and Down scroll; Esc goes back.").fit(size.width).restyle({Tone::kHeading})}};
  page.set_lines(std::move(lines));
  return page;
}

}  // namespace jobtop
