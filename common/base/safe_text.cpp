#include "common/base/safe_text.hpp"

#include <boost/locale/utf.hpp>
#include <iterator>

#include "common/base/secrets.hpp"

namespace jobtop {
namespace {

namespace utf = boost::locale::utf;

bool is_invisible_control(char32_t point) {
  return (point >= 0x80 && point <= 0x9f) || point == 0x200e || point == 0x200f ||
         (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

std::u32string visible_code_points(std::string_view bytes) {
  std::u32string points;
  points.reserve(bytes.size());
  for (const auto* next = bytes.begin(); next != bytes.end();) {
    const auto* first = next;
    const char32_t point = utf::utf_traits<char>::decode(next, bytes.end());
    if (point == utf::illegal || point == utf::incomplete) {
      points += U'\uFFFD';
      next = first + 1;
    } else if (point == U'\t') {
      points += U' ';
    } else if (point < 0x20 || point == 0x7f) {
      points += {U'^', point ^ 0x40U};
    } else {
      points += is_invisible_control(point) ? U'?' : point;
    }
  }
  return points;
}

}  // namespace

std::u32string printable_code_points(std::string_view bytes) { return visible_code_points(mask_secrets(bytes)); }

std::string printable(std::string_view bytes) { return without_controls(mask_secrets(bytes)); }

std::string without_controls(std::string_view bytes) {
  std::string text;
  for (const char32_t point : visible_code_points(bytes)) append_utf8(text, point);
  return text;
}

void append_utf8(std::string& text, char32_t code_point) {
  utf::utf_traits<char>::encode(code_point, std::back_inserter(text));
}

}  // namespace jobtop
