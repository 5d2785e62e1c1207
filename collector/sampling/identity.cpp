#include "collector/sampling/identity.hpp"

#include <algorithm>

#include "collector/kernel/proc_files.hpp"
#include "common/base/secrets.hpp"
#include "common/base/strings.hpp"
#include "common/system/child.hpp"

namespace jobtop {
namespace {

constexpr Bytes kMostCommandBytes = 1024;
// The kernel allows 6 MiB, and launchers put a rank's variables last.
constexpr Bytes kMostEnvironmentBytes = 6 * kMiB;

// An exact list, because a prefix would also let through keys and tokens such as OMPI_MCA_orte_precondition_transports.
bool affects_placement(std::string_view name) {
  return is_one_of(name, {"OMP_NUM_THREADS",
                          "OMP_PROC_BIND",
                          "OMP_PLACES",
                          "OMP_WAIT_POLICY",
                          "GOMP_CPU_AFFINITY",
                          "KMP_AFFINITY",
                          "KMP_HW_SUBSET",
                          "OPENBLAS_NUM_THREADS",
                          "MKL_NUM_THREADS",
                          "BLIS_NUM_THREADS",
                          "NUMEXPR_NUM_THREADS",
                          "JULIA_NUM_THREADS",
                          "JULIA_EXCLUSIVE",
                          "OMPI_MCA_orte_bound_at_launch",
                          "OMPI_MCA_hwloc_base_binding_policy",
                          "PRTE_MCA_hwloc_default_binding_policy",
                          "HYDRA_USER_PROVIDED_BINDING",
                          "I_MPI_PIN",
                          "I_MPI_PIN_DOMAIN",
                          "I_MPI_PIN_PROCESSOR_LIST",
                          "I_MPI_PIN_INFO",
                          "MVP_ENABLE_AFFINITY",
                          "MVP_CPU_MAPPING",
                          "MV2_COMM_WORLD_LOCAL_RANK",
                          "MV2_ENABLE_AFFINITY",
                          "MV2_CPU_MAPPING",
                          "ZE_AFFINITY_MASK",
                          "CUDA_VISIBLE_DEVICES",
                          "ROCR_VISIBLE_DEVICES",
                          "HIP_VISIBLE_DEVICES"});
}

std::vector<Variable> placement_variables(std::string_view environment) {
  constexpr std::size_t kMostValueBytes = 200;
  std::vector<Variable> variables;
  for (const auto entry : split(environment, '\0')) {
    const auto name = entry.substr(0, entry.find('='));
    if (name.size() == entry.size()) continue;
    const auto value = entry.substr(name.size() + 1);
    auto kept = affects_placement(name) ? std::optional(value) : std::nullopt;
    for (const auto* membership : all_memberships()) {
      if (!kept) kept = membership->placement_value(name, value, environment);
    }
    if (kept) variables.push_back({std::string(name), std::string(kept->substr(0, kMostValueBytes))});
  }
  return variables;
}

// "…/MatMPI/MatMPIdefs3.m"
std::optional<RankClaim> claim_pmatlab_rank(std::string_view stdin_path) {
  constexpr std::string_view kStem = "MatMPIdefs";
  const auto file = base_name(stdin_path);
  const auto suffix = file.find(".m");
  if (!file.starts_with(kStem) || suffix == std::string_view::npos) return std::nullopt;
  const auto rank = parse_number<Rank>(file.substr(kStem.size(), suffix - kStem.size()));
  if (!rank || *rank > IdSet::kMaxId) return std::nullopt;
  return RankClaim{*rank, RankSource::kPMatlab, std::string(stdin_path.substr(0, stdin_path.size() - file.size()))};
}

}  // namespace

std::optional<RankClaim> claim_rank(std::string_view environment, std::string_view stdin_path) {
  if (auto claim = claim_pmatlab_rank(stdin_path)) return claim;
  const auto text = [&](std::string_view name) {
    return std::string(environment_lookup(environment, name).value_or(""));
  };
  const auto number = [&](std::string_view name) {
    const auto rank = parse_number<Rank>(text(name));
    return rank && *rank <= IdSet::kMaxId ? rank : std::nullopt;
  };
  std::string step;
  std::optional<Rank> task;
  for (const auto* membership : all_memberships()) {
    if (task) break;
    task = membership->task_in(environment);
    if (task) step = membership->step_in(environment).step;
  }

  if (const auto rank = number("RANK"); rank && number("LOCAL_RANK")) {
    return RankClaim{*rank, RankSource::kTorch, text("MASTER_PORT")};
  }
  if (const auto rank = number("OMPI_COMM_WORLD_RANK")) {
    return RankClaim{*rank, RankSource::kOpenMpi, text("PMIX_NAMESPACE") + text("OMPI_MCA_ess_base_jobid")};
  }
  // PALS sets the variables of PMIx and Hydra too, and a scheduler on a Cray sets those of PALS.
  const auto flux_task = number("FLUX_TASK_RANK");
  if (const auto rank = number("PALS_RANKID"); rank && rank != task && rank != flux_task) {
    return RankClaim{*rank, RankSource::kPals, text("PALS_APID")};
  }
  if (const auto rank = number("PMIX_RANK");
      rank && rank != flux_task && !text("PMIX_NAMESPACE").starts_with("slurm.")) {
    return RankClaim{*rank, RankSource::kOther, text("PMIX_NAMESPACE")};
  }
  if (number("MPI_LOCALRANKID")) {
    for (const auto* name : {"PMI_RANK", "PMI_ID"}) {
      const auto rank = number(name);
      // Intel's launcher descends from Hydra, but takes other options.
      if (const auto launch = text("I_MPI_HYDRA_UUID"); rank && !launch.empty()) {
        return RankClaim{*rank, RankSource::kIntelMpi, launch};
      }
      if (rank) return RankClaim{*rank, RankSource::kHydra, step};
    }
  }
  if (flux_task) return RankClaim{*flux_task, RankSource::kFlux, text("FLUX_JOB_ID")};
  for (const auto* name : {"MV2_COMM_WORLD_RANK", "ALPS_APP_PE", "JSM_NAMESPACE_RANK", "PMI_RANK", "PMI_ID"}) {
    // A scheduler's own plugins set some of these to the task number.
    if (const auto rank = number(name); rank && rank != task) return RankClaim{*rank, RankSource::kOther, step};
  }
  if (task) return RankClaim{*task, RankSource::kScheduler, step};
  // It counts from 1.
  if (const auto spawned = number("LSF_PM_TASKID").value_or(0); spawned > 0) {
    return RankClaim{spawned - 1, RankSource::kBlaunch, text("LSB_JOBID")};
  }
  return std::nullopt;
}

Identity read_identity(const Kernel& kernel, Pid pid, const Membership* membership,
                       const std::vector<Variable>& wanted_variables) {
  const auto environment = kernel.read_slowly(process_path(pid, "environ"), kMostEnvironmentBytes).value_or("");
  // More is read than is kept, so that the cut cannot disguise a secret.
  auto command = kernel.read_slowly(process_path(pid, "cmdline"), 2 * kMostCommandBytes).value_or("");
  std::replace(command.begin(), command.end(), '\0', ' ');
  const auto variable = [&](std::string_view name) { return environment_lookup(environment, name); };
  const auto started_through = base_name(variable("_").value_or(""));

  Identity identity;
  identity.program = std::make_shared<const Program>(
      Program{.command = mask_secrets(trim(command)).substr(0, kMostCommandBytes),
              .directory = kernel.link_target(process_path(pid, "cwd")),
              .variables = placement_variables(environment),
              .started_through = std::string(is_pinning_tool(started_through) ? started_through : "")});
  identity.is_helper = variable(kHelperVariable).has_value();
  identity.has_wanted_variables =
      std::all_of(wanted_variables.begin(), wanted_variables.end(),
                  [&](const auto& wanted) { return variable(wanted.name) == wanted.value; });
  if (membership != nullptr) identity.in_job = membership->step_in(environment);
  identity.claim = claim_rank(environment, kernel.link_target(process_path(pid, "fd/0")));
  for (const auto* descriptor : {"fd/1", "fd/2"}) {
    auto path = kernel.link_target(process_path(pid, descriptor));
    const bool repeated = !identity.log_paths.empty() && identity.log_paths.front() == path;
    if (path.starts_with('/') && !path.starts_with("/dev/") && !repeated) identity.log_paths.push_back(std::move(path));
  }
  return identity;
}

}  // namespace jobtop
