#include "common/base/units.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace jobtop {
namespace {

struct ScaledBytes {
  std::string figure;
  std::string_view prefix;
};

ScaledBytes scale_bytes(double bytes, double next_unit_from) {
  constexpr std::string_view kPrefixes = "KMGTPE";
  std::size_t steps = 0;
  for (; bytes >= next_unit_from && steps < kPrefixes.size(); ++steps) bytes /= 1024;
  if (steps == 0) return {fmt::format("{:.0f}", bytes), ""};
  const bool with_tenths = bytes < 9.95 || (steps >= 3 && bytes < 99.95);
  return {fmt::format("{:.{}f}", bytes, with_tenths ? 1 : 0), kPrefixes.substr(steps - 1, 1)};
}

}  // namespace

std::string short_bytes(std::optional<Bytes> bytes) {
  if (!bytes) return std::string(kUnknown);
  const auto scaled = scale_bytes(static_cast<double>(*bytes), 999.5);
  return fmt::format("{}{}", scaled.figure, scaled.prefix);
}

std::string spoken_bytes(double bytes) {
  const auto scaled = scale_bytes(bytes, 1024);
  return fmt::format("{} {}B", scaled.figure, scaled.prefix);
}

std::string whole_number(std::optional<float> figure) {
  return figure ? fmt::format("{:.0f}", *figure) : std::string(kUnknown);
}

std::string clock_time(Seconds duration) {
  const auto seconds = static_cast<std::int64_t>(std::clamp(duration, 0.0, 1e12));
  const auto hours = seconds / 3600;
  const auto rest = fmt::format("{:02}:{:02}", seconds / 60 % 60, seconds % 60);
  return hours < 24 ? fmt::format("{}:{}", hours, rest) : fmt::format("{}-{:02}:{}", hours / 24, hours % 24, rest);
}

std::string spoken_duration(Seconds duration) {
  if (duration < 120) return fmt::format("{:.0f} s", std::max(duration, 0.0));
  if (duration < 7200) return fmt::format("{:.0f} min", duration / 60);
  if (duration < 3 * 86400) return fmt::format("{:.1f} h", duration / 3600);
  return fmt::format("{:.0f} days", duration / 86400);
}

std::string counted(std::size_t count, std::string_view noun) {
  const std::string_view ending = count == 1 ? "" : noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, ending);
}

}  // namespace jobtop
