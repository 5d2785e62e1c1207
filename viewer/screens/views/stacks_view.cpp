// The stacks of all ranks, merged.

#include <fmt/format.h>
#include <algorithm>

#include "viewer/screens/view.hpp"

namespace jobtop {
namespace {

class StacksView : public View {
 public:
  StacksView() : View({.title = "Stacks", .opened_by = Action::kStacks}) {}
  Page page(const ViewData& data, Size size) const override;
  void update(const ViewData& data) override;
  std::vector<Action> handle(Action action, const ViewData& data, Navigator& screen) override;
  std::vector<ProcessRef> targets(const ViewData& data) const override;

 private:
  std::size_t item_count(const ViewData& /*data*/) const override {
    return static_cast<std::size_t>(
        std::count_if(stacks_.groups.begin(), stacks_.groups.end(), [](auto& group) { return group.is_main; }));
  }

  MergedStacks stacks_;
  bool folds_ = true;
};

Page StacksView::page(const ViewData& data, Size size) const {
  const auto& stacks = stacks_;
  Page page;
  const auto title = data.awaiting_stacks  ? " Taking stacks…"
                     : stacks.samples == 0 ? " No stacks have been taken."
                                           : fmt::format(" {}   b again   g gdb   z {}   H other threads",
                                                         counted(stacks.samples, "sample"), folds_ ? "unfold" : "fold");
  page.head = {Line(title).fit(size.width).restyle({Tone::kHeading})};
  Lines lines;
  for (std::size_t index = 0; index < stacks.groups.size() && stacks.groups[index].is_main; ++index) {
    if (index == item_) page.focus = lines.size();
    for (auto& line : Line(" " + stacks.groups[index].sentence(), {Tone::kPlain, index == 0}).wrapped(size.width, 3)) {
      lines.push_back(index == item_ ? line.fit(size.width).restyle({Tone::kSelected}) : line);
    }
  }
  for (const auto& group : stacks.unavailable) {
    append(lines, Line(" no stack of " + group.sentence(), {Tone::kWarning}).wrapped(size.width, 3));
  }
  for (const auto& remark : stacks.remarks()) append(lines, Line(" " + remark, kMuted).wrapped(size.width, 3));
  for (const bool main_threads : {true, false}) {
    const auto tree = stack_tree(stacks, main_threads);
    if (!tree.empty()) lines.push_back(main_threads ? Line() : Line(" Other threads", kBold));
    for (const auto& branch : tree) {
      auto line = Line()
                      .add(U' ', {}, 1 + std::min(branch.depth * 2, size.width / 3))
                      .add(branch.depth > 0 ? "└ " : "", kMuted);
      if (!branch.who.empty()) line.add("[" + branch.who + "] ", {Tone::kAccent, true});
      lines.push_back(line.add(branch.text, {Tone::kPlain, branch.group == item_}).drop_left(viewport.shift));
    }
  }
  page.set_lines(std::move(lines));
  return page;
}

void StacksView::update(const ViewData& data) {
  stacks_ = merge_stacks(data.stack_samples, folds_);
  if (item_ >= stacks_.groups.size()) item_ = 0;
}

std::vector<Action> StacksView::handle(Action action, const ViewData& data, Navigator& /*screen*/) {
  if (action == Action::kOpen) return {Action::kDebug};
  if (action == Action::kThreads) return {Action::kThreads, Action::kStacks};
  if (action != Action::kFold) return {action};
  folds_ = !folds_;
  update(data);
  return {};
}

std::vector<ProcessRef> StacksView::targets(const ViewData& data) const {
  if (item_ >= stacks_.groups.size()) return View::targets(data);
  const auto& owner = stacks_.groups[item_].owners.front();
  return {{owner.node, owner.processes.front()}};
}

}  // namespace

std::unique_ptr<View> make_stacks_view() { return std::make_unique<StacksView>(); }

}  // namespace jobtop
