// Every key, column and mark.

#include <fmt/format.h>
#include <algorithm>

#include "common/base/strings.hpp"
#include "viewer/screens/view.hpp"

namespace jobtop {
namespace {

class HelpView : public View {
 public:
  HelpView() : View({.title = "Help", .opened_by = Action::kHelp, .returns = true}) {}
  Page page(const ViewData& data, Size size) const override;
  std::vector<Action> handle(Action action, const ViewData& /*data*/, Navigator& /*screen*/) override {
    return {action == Action::kHelp ? Action::kBack : action};
  }
};

Page HelpView::page(const ViewData& /*data*/, Size size) const {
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

}  // namespace

std::unique_ptr<View> make_help_view() { return std::make_unique<HelpView>(); }

}  // namespace jobtop
