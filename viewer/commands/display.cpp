#include "viewer/commands/display.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/strings.hpp"
#include "common/system/debug_log.hpp"

namespace jobtop {

Display::Display(EventLoop& loop, const Settings& settings)
    : loop_(loop),
      resized_(loop.on_signal(SIGWINCH, [this] { must_draw_ = true; })),
      terminal_(settings.terminal),
      screen_(settings.columns) {
  listen();
}

void Display::listen() {
  typed_ = loop_.when_readable(STDIN_FILENO, [this] { has_input_ = true; });
}

void Display::lend(const std::function<void()>& guest) {
  typed_.reset();
  terminal_.leave();
  const auto take_back = [&] {
    if (!Terminal::has_vanished()) terminal_.resume();
    listen();
  };
  try {
    guest();
  } catch (...) {
    take_back();
    throw;
  }
  take_back();
}

void Display::remember_columns() {
  replace_file(remembered_columns_file(),
               fmt::format("# Written by F2. Delete this file to forget the choice.\n[screen]\ncolumns = [\"{}\"]\n",
                           join(screen_.data().choices.columns, "\", \"")));
}

bool Display::run(const std::function<bool()>& update, const std::function<void(const Request&)>& serve) {
  // More often, a flood of log lines or resizes would only load the terminal.
  constexpr Seconds kLeastPause = 0.04;
  for (Seconds drawn_at = 0; loop_.stop_signal() == 0; loop_.run_once(must_draw_ ? kLeastPause : 0.25)) {
    const bool typed = std::exchange(has_input_, false);
    if (typed && Terminal::has_vanished()) throw Interrupted{SIGHUP};
    while (const auto input = typed ? terminal_.read() : std::nullopt) {
      const auto request = input->key != 0 ? screen_.press(input->key) : screen_.click(input->x, input->y);
      if (request && (request->action == Action::kQuit || request->action == Action::kBack)) {
        return request->action == Action::kBack;
      }
      try {
        if (request) request->action == Action::kColumns ? remember_columns() : serve(*request);
      } catch (const std::runtime_error& error) {
        debug_log("screen", error.what());
        screen_.tell("That did not work", {error.what()});
      }
      if (Terminal::has_vanished()) throw Interrupted{SIGHUP};
    }
    owes_answer_ = typed;
    must_draw_ = update() || must_draw_;
    if (typed || (must_draw_ && steady_now() - drawn_at >= kLeastPause)) {
      auto canvas = terminal_.new_canvas();
      screen_.paint(canvas);
      terminal_.draw(canvas);
      must_draw_ = false;
      drawn_at = steady_now();
    }
  }
  // As in top, Ctrl-C is an ordinary way out.
  if (loop_.stop_signal() != SIGINT) loop_.check_stop();
  return false;
}

}  // namespace jobtop
