#include "common/base/flux_id.hpp"

#include "common/base/strings.hpp"

namespace jobtop {

std::optional<std::uint64_t> parse_flux_id(std::string_view text) {
  constexpr std::string_view kDigits = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
  const std::string_view prefix = text.starts_with('f') ? "f" : "ƒ";
  if (!text.starts_with(prefix) || text == prefix) return parse_number<std::uint64_t>(text);
  std::uint64_t number = 0;
  for (const char letter : text.substr(prefix.size())) {
    const auto digit = kDigits.find(letter);
    if (digit == std::string_view::npos || number > (UINT64_MAX - digit) / kDigits.size()) return std::nullopt;
    number = number * kDigits.size() + digit;
  }
  return number;
}

}  // namespace jobtop
