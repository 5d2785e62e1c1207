// A GPU is slowed by heat or hardware, runs far below its peers' clock, is lost, or has errors.
#include <fmt/format.h>

#include "common/base/strings.hpp"
#include "common/rules/gpus.hpp"
#include "common/rules/rule_list.hpp"
#include "common/rules/waste.hpp"

namespace jobtop {
namespace {

// An idle card lowers its clock.
constexpr Percent kLoadedGpu = 50;

// "is slowed by heat to 495 of 1980 MHz"; empty for a healthy one, also at its power cap.
std::string slowness_of(const NodeState& node, const GpuState& gpu) {
  constexpr double kSlowedShare = 0.8;
  constexpr double kFarBelowPeers = 0.7;
  if (gpu.busy_percent.value_or(0) < kLoadedGpu) return "";
  const auto* reason = contains(gpu.throttling, "heat")       ? "heat"
                       : contains(gpu.throttling, "hardware") ? "its hardware or power supply"
                                                              : nullptr;
  if (!gpu.clock_mhz) return reason == nullptr ? "" : fmt::format("is slowed by {}", reason);
  const auto top = gpu.top_clock_mhz.value_or(0);
  if (reason != nullptr && *gpu.clock_mhz < kSlowedShare * top) {
    return fmt::format("is slowed by {} to {} of {} MHz", reason, *gpu.clock_mhz, top);
  }
  const bool is_at_cap = gpu.power_watts >= 0.9F * gpu.power_limit_watts.value_or(1e9F) || gpu.throttling == "power";
  std::optional<std::uint32_t> slowest_peer;
  for (const auto& peer : node.gpus) {
    if (&peer == &gpu || peer.name != gpu.name || peer.busy_percent.value_or(0) < kLoadedGpu || !peer.clock_mhz) {
      continue;
    }
    if (is_at_cap && peer.power_limit_watts <= gpu.power_limit_watts) return "";
    slowest_peer = std::min(slowest_peer.value_or(UINT32_MAX), *peer.clock_mhz);
  }
  return *gpu.clock_mhz < kFarBelowPeers * slowest_peer.value_or(0)
             ? fmt::format("runs at {} MHz, and its peers at {} or more", *gpu.clock_mhz, slowest_peer.value_or(0))
             : "";
}

class BadGpuCheck {
 public:
  std::optional<Finding> operator()(const RuleInput& input);

 private:
  // By GPU id.
  std::map<std::string, Streak> slow_;
};

std::optional<Finding> BadGpuCheck::operator()(const RuleInput& input) {
  const auto& node = input.node;
  std::optional<Finding> worst;
  for (const auto& gpu : node.gpus) {
    const auto slowness = slowness_of(node, gpu);
    auto& streak = slow_[gpu.id];
    streak.note(!slowness.empty(), input.sample.interval);
    const bool is_slow = streak.duration() >= 1;
    if (gpu.fault.empty() && !is_slow && gpu.memory_errors == 0) continue;
    const bool is_sure = !gpu.fault.empty() || streak.duration() >= kSteadySeconds;
    auto finding = finding_about(kBadGpu, is_sure ? Severity::kWarning : Severity::kInfo, main_users(node, gpu));
    if (worst && worst->severity >= finding.severity) continue;
    const auto trouble =
        !gpu.fault.empty() ? gpu.fault
        : is_slow          ? slowness
                  : "has had " + counted(gpu.memory_errors, "uncorrected memory error") + ", perhaps before this job";
    finding.summary = fmt::format("GPU {}{} {}", &gpu - node.gpus.data(),
                                  finding.ranks.empty() ? "" : ", of " + describe_ranks(finding.ranks) + ",", trouble);
    finding.evidence =
        fmt::format("It is {} {}{}.", gpu.name, gpu.id,
                    is_slow ? fmt::format(", at {} C and {} W; seen for {}", whole_number(gpu.temperature_celsius),
                                          whole_number(gpu.power_watts), spoken_duration(streak.duration()))
                            : "");
    finding.remedy =
        trim("Send this finding to your site's support. " + format_advice(input.advice().avoid_nodes, input.node_name));
    finding.is_unsettled = is_slow && !is_sure;
    worst = std::move(finding);
  }
  return worst;
}

}  // namespace

const Rule kBadGpu{.id = FindingKind{35},
                   .name = "bad-gpu",
                   .of_many = "have a faulty GPU",
                   .explains = {Symptom::kSlowRanks, Symptom::kMpiTime, Symptom::kIdleGpus, Symptom::kStarvedGpus},
                   .holds_up_job = true,
                   .check_node = BadGpuCheck()};

}  // namespace jobtop
