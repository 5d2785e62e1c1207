#include "common/rules/waste.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "common/model/average.hpp"

namespace jobtop {

Finding WasteTracker::Now::finding(const Rule& rule) const {
  auto finding = finding_about(rule, severity, processes);
  // A node that can name the cause speaks for the others.
  finding.weight = first_share + (processes.front()->inspection ? 100.0F : 0.0F);
  finding.action = RemedyAction::kProfile;
  finding.is_unsettled = is_unsettled;
  finding.figures = {{"lost_percent", first_share}, {"processes", processes.size()}, {"seen_seconds", seen_for}};
  return finding;
}

std::optional<WasteTracker::Now> WasteTracker::note(const RuleInput& input, const Rule& rule, Share share_of,
                                                    Share kept_up) {
  const auto least = input.with_hysteresis(rule, input.limits[kWastePercent]);
  Now now;
  Percent demand = 0;
  for (const auto& process : input.node.processes) {
    if (process.state == kDepartedState || process.cpu_percent <= 0 || !(share_of(process) >= least)) continue;
    now.processes.push_back(&process);
    demand += std::max(100.0F, process.demand());
  }
  // A helper beside many busy ranks costs the job little, but one rank holds up all.
  constexpr Percent kLeastShareOfJob = 25;
  const bool matters =
      std::any_of(now.processes.begin(), now.processes.end(), [](auto* process) { return process->leads_rank; }) ||
      (!now.processes.empty() && 100 * demand >= kLeastShareOfJob * input.node.job_cpu_percent);
  streak_.note(matters, input.sample.interval);
  if (!matters || !input.has_cpu_evidence) return std::nullopt;
  const auto order = [&](const ProcessState* process) {
    return std::pair(static_cast<bool>(process->inspection), share_of(*process));
  };
  std::stable_sort(now.processes.begin(), now.processes.end(), [&](auto* a, auto* b) { return order(a) > order(b); });
  now.first_share = share_of(*now.processes.front());
  // With less, this may be one of many short phases.
  constexpr Percent kLeastKeptUp = 50;
  const auto* first = now.processes.front();
  const auto pace = kept_up != nullptr ? std::min(100.0F, kept_up(*first)) : 0;
  const auto before = pace >= kLeastKeptUp ? first->age * pace / 100 : 0;
  // A process that keeps its pace shows a little less over its life, for its start.
  const bool has_lasted =
      std::max(streak_.duration(), std::min(first->age, before / kHysteresis)) >= input.limits[kWasteSeconds];
  now.severity = has_lasted ? Severity::kWarning : Severity::kInfo;
  now.seen_for = streak_.duration();
  return now;
}

Percent kernel_time_kept_up(const ProcessState& process) {
  return percent_of(percent_of(process.system_time, process.age), process.system_percent.value_or(0));
}

std::string describe_gain(Percent saved) {
  constexpr Percent kNearlyAll = 90;
  return saved >= kNearlyAll ? "ten times as fast, or more"
                             : fmt::format("up to {:.1f} times as fast", 100 / (100 - saved));
}

std::string mostly_in(const Inspection& found) {
  constexpr Percent kMost = 50;
  constexpr Percent kLeastMentioned = 15;
  if (found.function.empty() || found.function_percent < kLeastMentioned) return "";
  return found.function_percent >= kMost
             ? ", mostly in " + found.function
             : fmt::format(", {:.0f}% of that in {}", found.function_percent, found.function);
}

}  // namespace jobtop
