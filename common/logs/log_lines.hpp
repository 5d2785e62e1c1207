// The bytes of a log as the lines that a terminal would have shown.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/units.hpp"

namespace jobtop {

struct LogLine {
  // Without colours, and cut to kMostLineBytes.
  std::string text;
  // It moved the cursor up, as a bar inside another does.
  bool is_nested = false;
};

inline constexpr std::size_t kMostLineBytes = 1000;

// A carriage return ends a line too. Blank lines are dropped.
class LineSplitter {
 public:
  std::vector<LogLine> feed(std::string_view bytes);
  // What comes next does not follow from what came last, and starts inside a line.
  void skip();
  const LogLine& unfinished() const { return line_; }
  // The unfinished line overwrites another, so its writer has flushed it on purpose.
  bool is_redrawing() const { return is_redrawing_; }

 private:
  enum class Escape : std::uint8_t { kNone, kBegun, kControl, kText };

  LogLine line_;
  Escape escape_ = Escape::kNone;
  bool is_cut_ = false;
  bool is_redrawing_ = false;
};

inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
inline bool is_letter(char byte) { return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z'); }

// Takes "12", "1,000" or "2.5e-3" off the front.
std::optional<double> take_number(std::string_view& text);
// Takes a time in strptime's format off the front, and gives its seconds since 1970 as if it were UTC.
std::optional<Seconds> take_time(std::string_view& text, const char* format);
// The date and time with which a logger has begun the line.
std::optional<Seconds> timestamp_of(std::string_view line);
// Runs of letters and underscores.
std::vector<std::string_view> names_in(std::string_view line);
// Equal for lines that differ only in their figures.
std::uint32_t kind_of_line(std::string_view line);
// Trimmed, without secrets, and short enough for a report.
std::string quoted_part(std::string_view line);

}  // namespace jobtop
