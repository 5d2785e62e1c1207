// A GPU's memory is nearly full.

#include <fmt/format.h>
#include <algorithm>

#include "common/rules/gpus.hpp"
#include "common/rules/rule_list.hpp"

namespace jobtop {
namespace {

constexpr RuleSetting kGpuMemoryPercent{"gpu_memory_percent", 1, 100};

std::optional<Finding> find_full_gpu(const RuleInput& input) {
  for (const auto& gpu : input.node.gpus) {
    const auto percent = percent_of(gpu.memory_used_bytes.value_or(0), gpu.memory_total_bytes.value_or(0));
    if (percent < input.with_hysteresis(kGpuMemory, input.limits[kGpuMemoryPercent], kLevelHysteresis)) continue;
    const auto users = main_users(input.node, gpu);
    auto finding = finding_about(kGpuMemory, Severity::kWarning, users);
    finding.summary = fmt::format("a GPU's memory is {:.0f}% full", percent);
    finding.evidence = fmt::format("{} holds {} of {}.", gpu_label(gpu), spoken_bytes(*gpu.memory_used_bytes),
                                   spoken_bytes(*gpu.memory_total_bytes));
    if (!users.empty()) {
      finding.cause = fmt::format("{} hold{} it.", name_processes(users), is_plural(users) ? "" : "s");
    }
    finding.remedy =
        "Use a smaller batch or more GPUs. TensorFlow reserves nearly all by design, unless "
        "TF_FORCE_GPU_ALLOW_GROWTH=true.";
    finding.weight = percent;
    return finding;
  }
  return std::nullopt;
}

}  // namespace

const Rule kGpuMemory{.id = FindingKind{11},
                      .name = "gpu-memory",
                      .of_many = "have nearly filled a GPU's memory",
                      .settings = {&kGpuMemoryPercent},
                      .check_node = find_full_gpu};

}  // namespace jobtop
