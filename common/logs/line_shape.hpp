// Patterns for lines of a log, such as "^Time = {done}". Unlike a regular expression, none can take long on any line.
//
// A blank stands for any number of blanks, * for any text, and a leading ^ for the start of the line. Letter case does
// not matter. A name in braces stands for a number.
#pragma once

#include <optional>
#include <string_view>

namespace jobtop {

struct ShapeFields {
  // {done}; or {date}, as WRF writes it, in hours since 1970.
  std::optional<double> done;
  std::optional<double> total;
  // Seconds since the program began.
  std::optional<double> clock;
  std::optional<double> hours_left;
};

// An empty shape matches nothing.
std::optional<ShapeFields> match_shape(std::string_view shape, std::string_view line);
// Whether it has {done}, and no braces but those of {done}, {total} and {number}.
bool is_progress_shape(std::string_view shape);

}  // namespace jobtop
