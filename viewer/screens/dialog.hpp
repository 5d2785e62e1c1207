// A box over the view: a question, a list to pick from, or a list to tick.
#pragma once

#include "viewer/screens/keys.hpp"
#include "viewer/screens/view.hpp"

namespace jobtop {

struct Dialog {
  std::string title;
  std::vector<std::string> text;
  // With none, it asks yes or no if `asks` is set, and otherwise only tells.
  std::vector<std::string> choices;
  bool asks = false;
  // One for each choice, or none.
  std::vector<bool> ticks;
  std::size_t cursor = 0;

  enum class Outcome : std::uint8_t { kOpen, kAccepted, kDismissed };
  Outcome press(Key key);
  void paint(Canvas& canvas) const;
};

}  // namespace jobtop
