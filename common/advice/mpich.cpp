// MPICH, and Intel MPI and MVAPICH, which descend from it.

#include <fmt/format.h>
#include <algorithm>

#include "common/advice/launchers.hpp"
#include "common/base/strings.hpp"

namespace jobtop {

std::optional<Advice> blame_intel_mpi(const Confinement& given) {
  if (given.process.rank_source != RankSource::kIntelMpi ||
      CpuSet::parse(given.variable("I_MPI_PIN_INFO")) != given.cpus) {
    return std::nullopt;
  }
  const auto listed = given.variable("I_MPI_PIN_PROCESSOR_LIST");
  return Advice{listed.empty() ? fmt::format("Intel MPI pinned each rank to {}, and all of its threads inherit that.",
                                             counted(given.cpus.size(), "CPU"))
                               : fmt::format("I_MPI_PIN_PROCESSOR_LIST={} makes Intel MPI pin them to {}.", listed,
                                             name_cpus(given.threads.cpus())),
                (listed.empty() ? "" : "Run `unset I_MPI_PIN_PROCESSOR_LIST`. ") + given.remedy()};
}

// It pins each process to one core inside MPI_Init, unless told not to. From version 3 its variables start with MVP_.
std::optional<Advice> blame_mvapich(const Confinement& given) {
  const auto setting = [&](std::string_view name) {
    return fmt::format("{}{}", given.variable(fmt::format("MV2_{}", name)),
                       given.variable(fmt::format("MVP_{}", name)));
  };
  const bool is_mvapich =
      given.process.mpi_library == MpiLibrary::kMvapich || !setting("COMM_WORLD_LOCAL_RANK").empty();
  const bool started_wider = given.ancestors.empty() || given.ancestors.front()->affinity != given.cpus;
  if (!is_mvapich || setting("ENABLE_AFFINITY") == "0" || !started_wider ||
      (setting("CPU_MAPPING").empty() && given.node.cores_of(given.cpus).size() != 1)) {
    return std::nullopt;
  }
  return Advice{"MVAPICH pins each rank in MPI_Init, from the first core on, and all of a rank's threads inherit that.",
                "Before the launch: export MV2_ENABLE_AFFINITY=0 MVP_ENABLE_AFFINITY=0"};
}

std::string bind_with_mpich(const Confinement& given) {
  return fmt::format("Use {}mpiexec -bind-to core:{} ...", given.thread_limit(), given.cores_for_each());
}

std::string bind_with_intel_mpi(const Confinement& given) {
  return fmt::format("Use {}I_MPI_PIN=1 I_MPI_PIN_DOMAIN={}:compact mpirun ...", given.thread_limit(),
                     given.cores_for_each() * given.cpus_per_core());
}

}  // namespace jobtop
