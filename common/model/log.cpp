#include "common/model/log.hpp"

#include <fmt/format.h>

#include <cmath>

namespace jobtop {

std::optional<Percent> JobProgress::percent() const {
  return total ? std::optional(percent_of(done, *total)) : std::nullopt;
}

std::string JobProgress::count() const {
  if (unit == "bytes") return fmt::format("{} of {}", spoken_bytes(done), spoken_bytes(total.value_or(0)));
  if (unit == "%") return fmt::format("{:g}%", done);
  const auto text = [](double number) {
    return number == std::floor(number) || number >= 100 ? fmt::format("{:.0f}", number)
                                                         : fmt::format("{:.3g}", number);
  };
  return text(done) + (total ? " of " + text(*total) : "") + (unit.empty() ? "" : " " + unit);
}

bool JobProgress::tells_more_than(const JobProgress& other) const {
  // Of several programs side by side, the job ends with the last.
  const auto merit = [](const JobProgress& progress) {
    return std::tuple(progress.total || progress.seconds_left, progress.basis, progress.seconds_left);
  };
  return merit(*this) > merit(other);
}

}  // namespace jobtop
