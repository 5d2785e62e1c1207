#include "viewer/screens/view.hpp"

#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

std::size_t moved(std::size_t position, std::ptrdiff_t steps, std::size_t count) {
  return static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(position) + steps, 0,
                                                             static_cast<std::ptrdiff_t>(saturating_sub(count, 1))));
}

}  // namespace

void Page::set_lines(Lines lines) {
  length = lines.size();
  line = [lines = std::move(lines)](std::size_t index) { return lines[index]; };
}

void Viewport::fit(const Page& page, std::size_t lines) {
  height = lines;
  if (follows) {
    top = page.focus ? saturating_sub(*page.focus, height / 2) : page.length;
  } else if (page.focus && keeps_focus) {
    top = std::min<std::size_t>(*page.focus,
                                std::max<std::size_t>(top, saturating_sub(*page.focus + page.focus_length, height)));
  }
  top = std::min<std::size_t>(top, saturating_sub(page.length, height));
}

void View::reset() {
  viewport = {.height = viewport.height};
  item_ = 0;
}

std::vector<Action> View::handle(Action action, const ViewData& /*data*/, Navigator& /*screen*/) { return {action}; }

void View::move(std::ptrdiff_t steps, const ViewData& data, Navigator& screen) {
  constexpr std::size_t kFar = 1U << 30U;
  if (traits.lists_processes) return screen.select(moved(data.cursor, steps, data.rows.size()));
  const auto next = moved(item_, steps, item_count(data));
  // Past the last item, and by pages, the text itself scrolls.
  viewport.keeps_focus = std::abs(steps) == 1 && next != item_;
  if (viewport.keeps_focus) {
    item_ = next;
  } else {
    viewport.top = moved(viewport.top, steps, kFar);
    viewport.follows = false;
  }
}

bool View::find(bool from_current, const ViewData& data, Navigator& screen) {
  const auto count = data.rows.size();
  for (std::size_t step = from_current ? 0 : 1; step <= count && count > 0; ++step) {
    const auto index = (data.cursor + step) % count;
    if (!row_matches(data.rows[index], data.search)) continue;
    screen.select(index);
    return true;
  }
  return false;
}

std::vector<ProcessRef> View::targets(const ViewData& data) const {
  if (!data.tagged.empty()) return {data.tagged.begin(), data.tagged.end()};
  return data.selected() != nullptr ? std::vector{data.selected()->ref()} : std::vector<ProcessRef>();
}

}  // namespace jobtop
