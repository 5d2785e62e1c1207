#include "collector/waits/refusals.hpp"

#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {

// "Tcp: RtoAlgorithm ... AttemptFails ...", and then a line of their values.
std::optional<std::uint64_t> parse_failed_connects(std::string_view snmp) {
  const auto names = words(value_after(snmp, "Tcp: ", "\n"));
  const auto values = words(value_after(snmp.substr(std::min(snmp.size(), snmp.rfind("Tcp: "))), "Tcp: ", "\n"));
  const auto column = static_cast<std::size_t>(std::find(names.begin(), names.end(), "AttemptFails") - names.begin());
  return column < values.size() ? parse_number<std::uint64_t>(values[column]) : std::nullopt;
}

void RefusalMeter::measure(Kernel& kernel, NodeState& node, const std::vector<Pid>& woken) {
  // A name may have several addresses, and each is tried.
  constexpr float kMostAttemptsInWake = 4;
  constexpr int kLeastCoincidences = 3;
  const auto has_timer = [](const ProcessState& process) {
    return process.blocker && process.blocker->kind == BlockerKind::kTimer &&
           process.blocker->detail == BlockerDetail::kNone;
  };
  const bool any = std::any_of(node.processes.begin(), node.processes.end(), has_timer);
  const auto before =
      std::exchange(failures_, any ? parse_failed_connects(kernel.read("/proc/net/snmp").value_or("")) : std::nullopt);
  if (!before || !failures_) return wakes_.clear();

  float switches = 0;
  for (const auto& process : node.processes) {
    if (has_timer(process)) switches += process.switches_per_second.value_or(0) * static_cast<float>(node.interval);
  }
  const auto failed = static_cast<float>(saturating_sub(*failures_, *before));
  auto known = std::exchange(wakes_, {});
  for (auto& process : node.processes) {
    if (!process.blocker || !has_timer(process)) continue;
    auto& wakes = wakes_[process.id] = known[process.id];
    const bool has_woken = std::binary_search(woken.begin(), woken.end(), process.id.pid);
    if (has_woken) {
      ++(failed > 0 && failed <= kMostAttemptsInWake * (switches + 0.5F) ? wakes.with_failure : wakes.without);
    }
    // Failures while all sleep are somebody else's. One may fall between our reading of the process and of the count.
    if (woken.empty() && failed > 0) ++wakes.without;
    if (wakes.with_failure <= 4 * wakes.without) continue;
    const bool is_sure = wakes.with_failure >= kLeastCoincidences;
    process.blocker->detail = is_sure ? BlockerDetail::kRefused : BlockerDetail::kMayBeRefused;
    if (is_sure) process.blocker->what = "a timer, and a connection fails each time it wakes";
  }
}

}  // namespace jobtop
