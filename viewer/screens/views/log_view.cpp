// The job's log, or a step's output.

#include <fmt/format.h>
#include <algorithm>

#include "common/base/strings.hpp"
#include "viewer/screens/view.hpp"

namespace jobtop {
namespace {

class LogView : public View {
 public:
  LogView() : View({.title = "Log", .keys = {'6', 'l'}, .help = "the job's log", .needs_log = true}) {}
  Page page(const ViewData& data, Size size) const override;
  void reset() override { viewport = {.height = viewport.height, .follows = true}; }
  std::vector<Action> handle(Action action, const ViewData& data, Navigator& screen) override;
  void move(std::ptrdiff_t steps, const ViewData& data, Navigator& screen) override;
  bool find(bool from_current, const ViewData& data, Navigator& screen) override;

 private:
  std::size_t match_ = SIZE_MAX;
};

Page LogView::page(const ViewData& data, Size size) const {
  const auto& log = data.log;
  Page page;
  const auto hint = fmt::format(" {}{} ", data.state.log_paths().size() > 1 ? "e other stream  " : "",
                                viewport.follows ? "following" : "F follows");
  page.head = {Line()
                   .field(" " + (log.path.empty() ? "Log" : log.path), size.width - static_cast<int>(hint.size()))
                   .add(hint)
                   .restyle({Tone::kHeading})};
  if (log.lines.empty()) {
    append(page.head, Line(" " + (log.problem.empty() ? "Nothing has been written yet." : log.problem), kMuted)
                          .wrapped(size.width, 1));
  }
  page.length = log.lines.size();
  page.line = [this, &data, wanted = lower_case(data.search)](std::size_t index) {
    const auto& text = data.log.lines[index];
    return Line(text, !wanted.empty() && contains(lower_case(text), wanted) ? Style{Tone::kSelected} : Style())
        .drop_left(viewport.shift);
  };
  return page;
}

std::vector<Action> LogView::handle(Action action, const ViewData& /*data*/, Navigator& /*screen*/) {
  if (action == Action::kSearch) match_ = SIZE_MAX;
  if (action != Action::kFollow) return {action};
  viewport.follows = !viewport.follows;
  return {};
}

void LogView::move(std::ptrdiff_t steps, const ViewData& data, Navigator& screen) {
  View::move(steps, data, screen);
  viewport.follows = viewport.top + viewport.height >= data.log.lines.size() && steps > 0;
}

// From the end backwards.
bool LogView::find(bool from_current, const ViewData& data, Navigator& /*screen*/) {
  const auto count = data.log.lines.size();
  const auto wanted = lower_case(data.search);
  for (std::size_t step = from_current ? 0 : 1; step <= count && count > 0; ++step) {
    const auto index = (std::min(match_, count - 1) + 2 * count - step) % count;
    if (!contains(lower_case(data.log.lines[index]), wanted)) continue;
    match_ = index;
    viewport.top = saturating_sub(index, viewport.height / 2);
    viewport.follows = false;
    return true;
  }
  return false;
}

}  // namespace

std::unique_ptr<View> make_log_view() { return std::make_unique<LogView>(); }

}  // namespace jobtop
