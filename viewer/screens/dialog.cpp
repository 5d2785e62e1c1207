#include "viewer/screens/dialog.hpp"

#include <algorithm>

namespace jobtop {

Dialog::Outcome Dialog::press(Key key) {
  const auto last = saturating_sub(choices.empty() ? text.size() : choices.size(), 1);
  if (key == key::kUp || key == key::kPageUp) {
    cursor = saturating_sub(cursor, key == key::kUp ? 1 : 10);
  } else if (key == key::kDown || key == key::kPageDown) {
    cursor = std::min<std::size_t>(last, cursor + (key == key::kDown ? 1 : 10));
  } else if (key == ' ' && !ticks.empty()) {
    ticks[cursor] = !ticks[cursor];
  } else if (choices.empty()) {
    // Enter is too easily pressed to count as consent.
    return asks && (key == 'y' || key == 'Y') ? Outcome::kAccepted : Outcome::kDismissed;
  } else if (key == key::kEnter || key == key::kEscape || key == 'q') {
    return key == key::kEnter ? Outcome::kAccepted : Outcome::kDismissed;
  }
  return Outcome::kOpen;
}

void Dialog::paint(Canvas& canvas) const {
  const Line hint(!ticks.empty()     ? "Space ticks, Enter keeps, Esc leaves"
                  : !choices.empty() ? "Enter chooses, Esc leaves"
                  : asks             ? "y does it; any other key does not"
                                     : "Any key closes this",
                  {Tone::kAccent});
  int width = std::max(hint.width(), Line(title).width() + 2);
  for (const auto* list : {&text, &choices}) {
    for (const auto& entry : *list) width = std::max(width, Line(entry).width() + (ticks.empty() ? 0 : 4));
  }
  width = std::min({width, canvas.width() - 4, 110});
  const auto room = static_cast<std::size_t>(std::max(1, canvas.height() - 4));
  Lines body;
  for (auto index = choices.empty() && text.size() > room / 2 ? cursor : 0; index < text.size() && body.size() <= room;
       ++index) {
    append(body, Line(text[index]).wrapped(width, 2));
  }
  for (auto index = saturating_sub(cursor + 1 + body.size(), room); index < choices.size() && body.size() <= room;
       ++index) {
    auto line = Line(ticks.empty() ? "" : ticks[index] ? "[x] " : "[ ] ").add(choices[index]).fit(width);
    body.push_back(index == cursor ? line.restyle({Tone::kSelected}) : line);
  }
  const bool has_more = body.size() > room;
  body.resize(std::min(body.size(), room));
  body.push_back(Line(hint).add(has_more ? "; Down for more" : "", kMuted));
  const auto box = boxed(Line(title, kBold), body, width + 4);
  int y = std::max(0, (canvas.height() - static_cast<int>(box.size())) / 2);
  for (const auto& line : box) canvas.put(std::max(0, (canvas.width() - width - 4) / 2), y++, line);
}

}  // namespace jobtop
