// A GPU that the job holds does nothing.

#include <fmt/format.h>
#include <algorithm>

#include "common/base/strings.hpp"
#include "common/rules/gpus.hpp"
#include "common/rules/rule_list.hpp"

namespace jobtop {
namespace {

std::optional<Finding> find_idle_gpus(const RuleInput& input, const IdleGpus::Now& now) {
  const auto& node = input.node;
  const auto& [idle, duration] = now;
  if (idle.empty() || !input.has_allocation() || (!input.facts.asked_for_gpus && idle.size() == node.gpus.size())) {
    return std::nullopt;
  }
  const bool lasting = duration >= input.limits[kIdleSeconds] && !is_staging(node);
  auto finding = finding_about(kGpuIdle, lasting ? Severity::kWarning : Severity::kInfo, {});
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
  const bool has_own_rank =
      std::any_of(idle.begin(), idle.end(), [&](auto* gpu) { return !main_users(node, *gpu).empty(); }) ||
      std::any_of(node.gpus.begin(), node.gpus.end(), [](auto& gpu) { return gpu.spins(); });
  // A rank that has opened its GPU needs it, and is held up.
  if (!has_own_rank) finding.need.working_gpus = static_cast<std::uint32_t>(used);
  finding.remedy = finding.need.working_gpus > 0 ? "Start one rank for each GPU."
                   : unopened                    ? "Have the program use a GPU; if it cannot, ask for none."
                                                 : "Find what the GPU waits for with jobtop stacks.";
  finding.weight = static_cast<float>(idle.size());
  return finding;
}

}  // namespace

const Rule kGpuIdle{.id = FindingKind{13},
                    .name = "gpu-idle",
                    .of_many = "leave GPUs idle",
                    .settings = {&kIdleSeconds},
                    .shows = {{FindingVariant::kPlain, Symptom::kIdleGpus}},
                    .check_node = [idle = IdleGpus()](const RuleInput& input) mutable {
                      return find_idle_gpus(input, idle.note(input));
                    }};

}  // namespace jobtop
