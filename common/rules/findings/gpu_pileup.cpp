// Several ranks share one GPU while another idles.

#include <fmt/format.h>
#include <algorithm>

#include "common/advice/binding_advice.hpp"
#include "common/base/strings.hpp"
#include "common/rules/gpus.hpp"
#include "common/rules/rule_list.hpp"

namespace jobtop {
namespace {

std::string visible_devices(const ProcessState& process) {
  for (const auto* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
    if (const auto value = process.program->variable(name)) return fmt::format("{}={}", name, *value);
  }
  return "";
}

// Not --gpus-per-task=1: its cgroup hides the other GPUs, which NCCL and CUDA IPC must reach.
std::string one_gpu_each(const ProcessState& process, std::size_t gpus) {
  const auto source = process.rank_source;
  if (source == RankSource::kTorch) {
    return "Call torch.cuda.set_device(int(os.environ[\"LOCAL_RANK\"])) before any tensor is made.";
  }
  const auto visible = visible_devices(process);
  const auto variable = visible.empty() ? "CUDA_VISIBLE_DEVICES" : visible.substr(0, visible.find('='));
  const auto local_rank = local_rank_variable(source);
  if (local_rank.empty()) {
    return fmt::format("Start each process with a GPU of its own in {}: 0 for the first, 1 for the next.", variable);
  }
  // The job's GPUs need not be numbered from 0.
  const auto choice = split(visible, ',').size() == gpus
                          ? fmt::format("$(echo ${} | cut -d, -f$(({} % {} + 1)))", variable, local_rank, gpus)
                          : fmt::format("$(({} % {}))", local_rank, gpus);
  return fmt::format("Put this before the program in the launch command: bash -c '{}={} exec \"$0\" \"$@\"'", variable,
                     choice);
}

std::optional<Finding> find_gpu_pileup(const NodeState& node, const std::vector<const GpuState*>& idle_gpus) {
  constexpr Percent kBusyGpu = 20;
  // One that has processes of its own only pauses.
  const auto idle = static_cast<std::size_t>(
      std::count_if(idle_gpus.begin(), idle_gpus.end(), [&](auto* gpu) { return main_users(node, *gpu).empty(); }));
  if (idle == 0) return std::nullopt;
  for (const auto& gpu : node.gpus) {
    const auto users = main_users(node, gpu);
    auto finding = finding_about(kGpuPileup, Severity::kWarning, users);
    // A rank's own helpers may share its GPU.
    const bool several = finding.ranks.empty() ? users.size() > 1 : finding.ranks.size() > 1;
    if (!several || gpu.busy_percent.value_or(0) < kBusyGpu) continue;
    finding.summary = fmt::format("{} share one GPU while {} of {} idle{}", name_processes(users), idle,
                                  counted(node.gpus.size(), "GPU"), idle == 1 ? "s" : "");
    finding.evidence =
        fmt::format("{} is {:.0f}% busy and holds most of each one's GPU memory.", gpu_label(gpu), *gpu.busy_percent);
    const auto visible = visible_devices(*users.front());
    if (visible == visible_devices(*users.back())) {
      finding.cause = fmt::format("All see the same GPUs{}, and each takes the first.",
                                  visible.empty() ? "" : " (" + visible + ")");
    }
    finding.remedy = one_gpu_each(*users.front(), node.gpus.size());
    finding.weight = static_cast<float>(users.size());
    return finding;
  }
  return std::nullopt;
}

}  // namespace

const Rule kGpuPileup{.id = FindingKind{12},
                      .name = "gpu-pileup",
                      .of_many = "have ranks piled on one GPU",
                      .explains = {Symptom::kIdleGpus},
                      .check_node = [idle = IdleGpus()](const RuleInput& input) mutable {
                        return find_gpu_pileup(input.node, idle.note(input).gpus);
                      }};

}  // namespace jobtop
