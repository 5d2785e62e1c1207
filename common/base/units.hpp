#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace jobtop {

using Seconds = double;
using Bytes = std::uint64_t;
// 100 to a CPU where it measures CPU time.
using Percent = float;

inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = kKiB * kKiB;
inline constexpr Bytes kGiB = kMiB * kKiB;

// What stands for a figure that could not be read.
inline constexpr std::string_view kUnknown = "?";

template <class Part, class Whole>
Percent percent_of(Part part, Whole whole) {
  return whole > 0 ? static_cast<Percent>(100 * static_cast<double>(part) / static_cast<double>(whole)) : 0;
}

// Unsigned subtraction that stops at zero.
inline std::uint64_t saturating_sub(std::uint64_t value, std::uint64_t over) { return value > over ? value - over : 0; }

// For columns: "6.9G", "812M". Units are powers of 1024.
std::string short_bytes(std::optional<Bytes> bytes);
// For sentences: "6.9 GB", "812 MB".
std::string spoken_bytes(double bytes);
inline std::string spoken_bytes(Bytes bytes) { return spoken_bytes(static_cast<double>(bytes)); }
// "75", or kUnknown.
std::string whole_number(std::optional<float> figure);
// "0:12:40", "2-03:00:00".
std::string clock_time(Seconds duration);
// "45 s", "12 min", "3.5 h".
std::string spoken_duration(Seconds duration);
// "1 core", "8 cores", "2 processes".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace jobtop
