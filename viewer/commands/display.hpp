// A Screen on the terminal, and the loop that feeds it keys.
#pragma once

#include "viewer/commands/options.hpp"
#include "viewer/screens/screen.hpp"
#include "viewer/terminal/terminal.hpp"

namespace jobtop {

class Display {
 public:
  Display(EventLoop& loop, const Settings& settings);

  // Until the user quits or the terminal goes. `update` runs after every event, and returns whether to draw again.
  // A Failure in `serve` is shown, and the screen stays. Returns whether the user went back to the table of jobs.
  bool run(const std::function<bool()>& update, const std::function<void(const Request&)>& serve);
  // Gives the terminal to `guest` for a while.
  void lend(const std::function<void()>& guest);

  Screen& screen() { return screen_; }
  // A key has been pressed, and what it did is not drawn yet.
  bool owes_answer() const { return owes_answer_; }

 private:
  void listen();
  void remember_columns();

  EventLoop& loop_;
  bool must_draw_ = true;
  bool has_input_ = false;
  bool owes_answer_ = false;
  // Before the terminal, so that ncurses leaves this signal to us.
  Subscription resized_;
  Terminal terminal_;
  Subscription typed_;
  Screen screen_;
};

}  // namespace jobtop
