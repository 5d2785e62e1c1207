#include "common/rules/memory_limits.hpp"
#include "common/base/strings.hpp"

namespace jobtop {

MemoryNeed unmet_need(const MemoryLimit& limit) {
  // With the margin of a request, that is twice the limit.
  constexpr double kGuessedLimits = 1.6;
  return {limit, static_cast<Bytes>(kGuessedLimits * static_cast<double>(limit.limit_bytes)), NeedBasis::kGuess};
}

std::optional<Bytes> heap_limit(const ProcessState& process) {
  if (process.heap) return process.heap->limit_bytes;
  std::optional<Bytes> limit;
  for (const auto word : words(process.program->command)) {
    const auto unit =
        word.starts_with("-Xmx") ? std::string_view("kmgtKMGT").find(word.back()) : std::string_view::npos;
    const auto number =
        unit == std::string_view::npos ? std::nullopt : parse_number<std::uint32_t>(word.substr(4, word.size() - 5));
    if (number) limit = Bytes{*number} << (10 * (unit % 4 + 1));
  }
  return limit;
}

}  // namespace jobtop
