// The terminal, through ncurses. It is restored on every way out.
#pragma once

#include <memory>
#include <optional>

#include "common/settings/settings.hpp"
#include "viewer/screens/canvas.hpp"
#include "viewer/screens/keys.hpp"

namespace jobtop {

struct Input {
  // 0 for a click.
  Key key = 0;
  int x = 0;
  int y = 0;
};

class Terminal {
 public:
  // Throws Failure if ncurses cannot drive this terminal.
  explicit Terminal(TerminalOptions options);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // Blank, at the terminal's present size.
  Canvas new_canvas();
  // Sends only the cells that have changed.
  void draw(const Canvas& canvas);
  // Never waits.
  std::optional<Input> read();
  static bool has_vanished();

  // Hands the terminal to another program, and takes it back.
  void leave();
  void resume();

 private:
  void set_up_colours();

  TerminalOptions options_;
  bool unicode_ = false;
  bool coloured_ = false;
  bool dims_muted_ = false;
  void* screen_ = nullptr;
};

}  // namespace jobtop
