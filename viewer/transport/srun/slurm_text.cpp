#include "viewer/transport/srun/slurm_text.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ctime>

#include "common/base/error.hpp"
#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"

namespace jobtop {

Bytes parse_bytes(std::string_view text) {
  constexpr double kMostBytes = 1e15;
  const auto unit = text.empty() ? std::string_view::npos : std::string_view("KMGT").find(text.back());
  if (unit != std::string_view::npos) text.remove_suffix(1);
  const auto bytes = std::ldexp(parse_real(text).value_or(0), 10 * static_cast<int>(unit + 1));
  return bytes > 0 ? static_cast<Bytes>(std::min(bytes, kMostBytes)) : 0;
}

std::optional<Seconds> parse_slurm_time(std::string_view text) {
  const auto parts = words(text, "-:");
  constexpr std::array<Seconds, 4> kUnits{1, 60, 3600, 86400};
  if (parts.size() < 2 || parts.size() > kUnits.size()) return std::nullopt;
  Seconds total = 0;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const auto number = parse_number<std::uint32_t>(parts[parts.size() - 1 - index]);
    if (!number) return std::nullopt;
    total += *number * kUnits.at(index);
  }
  return total;
}

std::optional<Seconds> parse_slurm_date(std::string_view text) {
  std::tm time{.tm_isdst = -1};
  if (strptime(std::string(text).c_str(), "%Y-%m-%dT%T", &time) == nullptr) return std::nullopt;
  return static_cast<Seconds>(std::mktime(&time));
}

NodeNames hosts_in(std::string_view list) try { return expand_hosts(list); } catch (const UsageError&) {
  return {};
}

std::string_view setting_of(std::string_view configuration, std::string_view key) {
  const auto line = value_after(configuration, fmt::format("\n{} ", key), "\n");
  return trim(line.substr(line.find('=') + 1));
}

bool usage_leaves_out_cache(std::string_view configuration) {
  return setting_of(configuration, "JobAcctGatherType").ends_with("linux") ||
         setting_of(configuration, "CgroupPlugin").ends_with("v1") ||
         contains(setting_of(configuration, "JobAcctGatherParams"), "no_file_cache");
}

bool accounts_have_kernel_peak(std::string_view configuration) {
  return setting_of(configuration, "SLURM_VERSION") >= "24.11" &&
         setting_of(configuration, "JobAcctGatherType").ends_with("cgroup") &&
         !contains(setting_of(configuration, "JobAcctGatherParams"), "no_file_cache");
}

}  // namespace jobtop
