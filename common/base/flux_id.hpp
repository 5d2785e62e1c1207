#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace jobtop {

// A job of Flux, in decimal or in base 58 after "ƒ" or "f".
std::optional<std::uint64_t> parse_flux_id(std::string_view text);

}  // namespace jobtop
