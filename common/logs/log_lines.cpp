#include "common/logs/log_lines.hpp"

#include <ctime>
#include <utility>

#include "common/base/secrets.hpp"
#include "common/base/strings.hpp"

namespace jobtop {

std::vector<LogLine> LineSplitter::feed(std::string_view bytes) {
  std::vector<LogLine> lines;
  for (const char byte : bytes) {
    if (byte == '\n' || byte == '\r') {
      auto line = std::exchange(line_, {});
      if (!std::exchange(is_cut_, false) && !trim(line.text).empty()) lines.push_back(std::move(line));
      is_redrawing_ = byte == '\r';
      escape_ = Escape::kNone;
    } else if (byte == '\x1b') {
      escape_ = Escape::kBegun;
    } else if (escape_ == Escape::kBegun) {
      escape_ = byte == '[' || byte == '(' ? Escape::kControl : byte == ']' ? Escape::kText : Escape::kNone;
    } else if (escape_ == Escape::kControl) {
      if (byte >= '@') escape_ = Escape::kNone;
      if (byte == 'A') line_.is_nested = true;
    } else if (escape_ == Escape::kText) {
      if (byte == '\a') escape_ = Escape::kNone;
    } else if (byte != '\b' && byte != '\0' && !is_cut_ && line_.text.size() < kMostLineBytes) {
      line_.text += byte;
    }
  }
  return lines;
}

void LineSplitter::skip() {
  *this = {};
  is_cut_ = true;
}

std::optional<double> take_number(std::string_view& text) {
  // Recordings refuse larger ones.
  constexpr double kLargest = 1e14;
  std::size_t end = 0;
  const auto is_digit_at = [&](std::size_t index) { return index < text.size() && is_digit(text[index]); };
  const auto pass = [&](std::string_view mark) {
    if (!text.substr(end).starts_with(mark) || !is_digit_at(end + mark.size())) return false;
    for (end += mark.size(); is_digit_at(end);) ++end;
    return true;
  };
  if (!pass("")) return std::nullopt;
  while (is_digit_at(end + 2) && is_digit_at(end + 3) && !is_digit_at(end + 4) && pass(",")) {
  }
  pass(".");
  for (const auto* exponent : {"e", "E", "e+", "E+", "e-", "E-"}) {
    if (pass(exponent)) break;
  }
  std::string digits(text.substr(0, end));
  std::erase(digits, ',');
  text.remove_prefix(end);
  const auto number = parse_real(digits);
  return number < kLargest ? number : std::nullopt;
}

std::optional<Seconds> take_time(std::string_view& text, const char* format) {
  const std::string start(text.substr(0, 40));
  std::tm time{};
  const char* end = strptime(start.c_str(), format, &time);
  if (end == nullptr) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - start.c_str()));
  return static_cast<Seconds>(timegm(&time));
}

std::optional<Seconds> timestamp_of(std::string_view line) {
  if (line.starts_with('[')) line.remove_prefix(1);
  if (line.size() < 19 || line[13] != ':' || line[16] != ':') return std::nullopt;
  for (const auto* format : {"%Y-%m-%d %T", "%Y-%m-%dT%T", "%m/%d/%Y %T", "%a %b %d %T %Y"}) {
    if (const auto time = take_time(line, format)) return time;
  }
  return std::nullopt;
}

std::vector<std::string_view> names_in(std::string_view line) {
  std::vector<std::string_view> names;
  for (std::size_t start = 0, end = 0; start < line.size(); start = ++end) {
    while (end < line.size() && (is_letter(line[end]) || line[end] == '_')) ++end;
    if (end > start) names.push_back(line.substr(start, end - start));
  }
  return names;
}

std::uint32_t kind_of_line(std::string_view line) {
  auto kind = stable_hash("");
  for (const auto name : names_in(line)) {
    // Single letters are exponents and units.
    if (name.size() > 1 && !is_one_of(name, {"nan", "NaN", "NAN", "inf", "Inf", "INF", "Infinity"})) {
      kind = stable_hash(name, kind);
    }
  }
  return kind;
}

std::string quoted_part(std::string_view line) {
  constexpr std::size_t kMostBytes = 200;
  std::string text;
  const auto masked = mask_secrets(line);
  for (const auto word : words(masked)) (text += text.empty() ? "" : " ") += word;
  if (text.size() <= kMostBytes) return text;
  auto end = kMostBytes;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80) --end;
  return text.substr(0, end) + "...";
}

}  // namespace jobtop
