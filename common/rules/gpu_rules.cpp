// gpu-idle, gpu-pileup and gpu-memory. A figure that is not known raises nothing.
#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.hpp"
#include "common/rules/rule.hpp"

namespace jobtop {
namespace {

// Those whose main GPU it is. A rank often leaves a small context on the first GPU besides.
Processes main_users(const NodeState& node, const GpuState& gpu) {
  Processes users;
  for (const auto& user : gpu.users.value_or(std::vector<GpuUser>())) {
    const auto holds_more = [&](const GpuState& other) {
      return &other != &gpu && other.users &&
             std::any_of(other.users->begin(), other.users->end(), [&](const GpuUser& there) {
               return there.pid == user.pid && there.memory_bytes >= user.memory_bytes;
             });
    };
    const auto* process = node.find(user.pid);
    if (process != nullptr && std::none_of(node.gpus.begin(), node.gpus.end(), holds_more)) users.push_back(process);
  }
  return users;
}

std::string gpu_label(const GpuState& gpu) { return fmt::format("{} {}", gpu.name, gpu.id.substr(0, 12)); }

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
  if (local_rank.empty())
    return fmt::format("Start each process with a GPU of its own in {}: 0 for the first, 1 for the next.", variable);
  // The job's GPUs need not be numbered from 0.
  const auto choice = split(visible, ',').size() == gpus
                          ? fmt::format("$(echo ${} | cut -d, -f$(({} % {} + 1)))", variable, local_rank, gpus)
                          : fmt::format("$(({} % {}))", local_rank, gpus);
  return fmt::format("Put this before the program in the launch command: bash -c '{}={} exec \"$0\" \"$@\"'", variable,
                     choice);
}

std::optional<Finding> find_gpu_pileup(const NodeState& node, std::size_t idle) {
  for (const auto& gpu : node.gpus) {
    const auto users = main_users(node, gpu);
    auto finding = finding_about(FindingKind::kGpuPileup, Severity::kWarning, users);
    // A rank's own helpers may share its GPU.
    const bool several = finding.ranks.empty() ? users.size() > 1 : finding.ranks.size() > 1;
    if (!several || gpu.busy_percent.value_or(0) < 20) continue;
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

Finding describe_idle_gpus(const RuleInput& input, const std::vector<const GpuState*>& idle, Seconds duration) {
  const auto& node = input.node;
  const bool lasting = duration >= input.limits.idle_seconds && !is_staging(node);
  auto finding = finding_about(FindingKind::kGpuIdle, lasting ? Severity::kWarning : Severity::kInfo, {});
  finding.summary =
      fmt::format("{} of {} {} done nothing for {}", idle.size(), counted(node.gpus.size(), "allocated GPU"),
                  idle.size() == 1 ? "has" : "have", spoken_duration(duration));
  std::vector<std::string> labels;
  labels.reserve(idle.size());
  for (const auto* gpu : idle) labels.push_back(gpu_label(*gpu));
  finding.evidence =
      fmt::format("0% busy: {}. The job uses {:.1f} CPUs meanwhile.", join(labels, ", "), node.job_cpu_percent / 100);
  const auto used = node.gpus.size() - idle.size();
  const bool unopened =
      std::all_of(idle.begin(), idle.end(), [](auto* gpu) { return gpu->users && gpu->users->empty(); });
  if (unopened) finding.cause = fmt::format("No process of the job has opened {}.", idle.size() == 1 ? "it" : "them");
  finding.remedy = used > 0 ? fmt::format("Start one rank for each GPU, or ask for fewer: --gpus-per-node={}.", used)
                   : unopened
                       ? "Check that the program is built with GPU support and told to use it; or ask for no GPU."
                       : "Find what the GPU waits for with jobtop stacks; often it is the loading of data.";
  finding.weight = static_cast<float>(idle.size());
  return finding;
}

std::optional<Finding> find_full_gpu(const RuleInput& input) {
  for (const auto& gpu : input.node.gpus) {
    const auto percent = percent_of(gpu.memory_used_bytes.value_or(0), gpu.memory_total_bytes.value_or(0));
    if (percent < input.with_hysteresis(FindingKind::kGpuMemory, input.limits.gpu_memory_percent, 0.98F)) continue;
    const auto users = main_users(input.node, gpu);
    auto finding = finding_about(FindingKind::kGpuMemory, Severity::kWarning, users);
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

void find_gpu_faults(const RuleInput& input, Findings& findings) {
  constexpr Seconds kLeastIdleTime = 2;
  const auto& node = input.node;
  if (auto full = find_full_gpu(input)) findings.push_back(std::move(*full));
  std::vector<const GpuState*> idle;
  Seconds duration = input.history.watched_for;
  for (const auto& gpu : node.gpus) {
    const auto streak = input.history.idle_gpus.find(gpu.id);
    if (streak == input.history.idle_gpus.end() || streak->second.duration() < kLeastIdleTime) continue;
    idle.push_back(&gpu);
    duration = std::min(duration, streak->second.duration());
  }
  if (idle.empty() || node.processes.empty()) return;
  if (auto pileup = find_gpu_pileup(node, idle.size())) {
    findings.push_back(std::move(*pileup));
  } else if (input.under_slurm() && (input.facts.asked_for_gpus || idle.size() < node.gpus.size()) &&
             !has_kind(findings, FindingKind::kOomKill)) {
    findings.push_back(describe_idle_gpus(input, idle, duration));
  }
}

}  // namespace jobtop
