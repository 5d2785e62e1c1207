#include "common/logs/line_shape.hpp"

#include <cctype>

#include "common/base/strings.hpp"
#include "common/logs/log_lines.hpp"

namespace jobtop {
namespace {

void skip_blanks(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size())); }

bool take_field(std::string_view name, std::string_view& line, ShapeFields& fields) {
  skip_blanks(line);
  if (name == "date") {
    const auto time = take_time(line, "%Y-%m-%d_%T");
    if (time) fields.done = *time / 3600;
    return time.has_value();
  }
  if (name == "number" && line.starts_with('-')) line.remove_prefix(1);
  const auto number = take_number(line);
  if (name == "done") fields.done = number;
  if (name == "total") fields.total = number;
  if (name == "clock") fields.clock = number;
  if (name == "hours_left") fields.hours_left = number;
  return number.has_value();
}

// Takes what matches a part without * off the front of `line`, or leaves that as it was.
bool take_part(std::string_view part, std::string_view& line, ShapeFields& fields) {
  auto rest = line;
  for (std::size_t at = 0; at < part.size(); ++at) {
    if (part[at] == ' ') {
      skip_blanks(rest);
    } else if (part[at] == '{') {
      const auto end = std::min(part.find('}', at), part.size());
      if (!take_field(part.substr(at + 1, end - at - 1), rest, fields)) return false;
      at = end;
    } else if (!rest.empty() && std::tolower(static_cast<unsigned char>(rest.front())) ==
                                    std::tolower(static_cast<unsigned char>(part[at]))) {
      rest.remove_prefix(1);
    } else {
      return false;
    }
  }
  line = rest;
  return true;
}

}  // namespace

std::optional<ShapeFields> match_shape(std::string_view shape, std::string_view line) {
  if (shape.empty()) return std::nullopt;
  bool is_anchored = shape.starts_with('^');
  if (is_anchored) shape.remove_prefix(1);
  ShapeFields fields;
  for (; !shape.empty(); is_anchored = false) {
    const auto part = shape.substr(0, shape.find('*'));
    shape.remove_prefix(std::min(part.size() + 1, shape.size()));
    while (!take_part(part, line, fields)) {
      if (is_anchored || line.empty()) return std::nullopt;
      // No match starts in the middle of a number, and one among blanks would have started at the first.
      const auto run = is_digit(line.front()) ? line.find_first_not_of("0123456789.")
                       : line.front() == ' '  ? line.find_first_not_of(' ')
                                              : 1;
      line.remove_prefix(std::min(run, line.size()));
    }
  }
  return fields;
}

bool is_progress_shape(std::string_view shape) {
  const auto pieces = split(shape, '{');
  return contains(shape, "{done}") && std::all_of(pieces.begin() + 1, pieces.end(), [](auto piece) {
           return piece.starts_with("done}") || piece.starts_with("total}") || piece.starts_with("number}");
         });
}

}  // namespace jobtop
