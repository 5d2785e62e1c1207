// The errors with which programs end, as each language's runtime prints them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/model/process.hpp"

namespace jobtop {

struct LoggedError {
  // "ValueError: no rows"
  std::string message;
  // In the user's own code: "prepare.py:2", or a function where the runtime tells no line. Empty if it tells neither.
  std::string place;
  std::optional<Rank> rank;
  // The few that a reader needs.
  std::vector<std::string> lines;
  // A program may print a Python or Java traceback, and go on.
  bool is_surely_fatal = true;
  // Its form shows that the program itself printed it.
  bool was_caught = false;
  // It ends its process with a signal.
  bool is_crash = false;
  // The number of the first line after it.
  std::size_t end = 0;

  // "ValueError: no rows, at prepare.py:2"
  std::string sentence() const { return place.empty() ? message : message + ", at " + place; }
};

// The last that is neither a launcher's echo of another, nor what a rank says when its peer has gone.
std::optional<LoggedError> last_error_in(std::span<const std::string_view> lines);
// How many of these lines are a program's own, as opposed to what launchers, shells and sites add after its end.
std::size_t count_own_lines(std::span<const std::string_view> lines);

}  // namespace jobtop
