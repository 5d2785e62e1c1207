#include "common/advice/binding_advice.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <array>

#include "common/advice/launchers.hpp"

namespace jobtop {
namespace {

struct Launcher {
  RankSource source;
  std::string_view local_rank_variable;
  std::string (*bind)(const Confinement&);
};

constexpr std::array<Launcher, 7> kLaunchers{{{RankSource::kScheduler, "SLURM_LOCALID", bind_with_srun},
                                              {RankSource::kOpenMpi, "OMPI_COMM_WORLD_LOCAL_RANK", bind_with_open_mpi},
                                              {RankSource::kHydra, "MPI_LOCALRANKID", bind_with_mpich},
                                              {RankSource::kIntelMpi, "MPI_LOCALRANKID", bind_with_intel_mpi},
                                              {RankSource::kFlux, "FLUX_TASK_LOCAL_ID", bind_with_flux},
                                              {RankSource::kPals, "PALS_LOCAL_RANKID", bind_with_pals},
                                              {RankSource::kPMatlab, "", bind_with_pmatlab}}};

const Launcher* launcher_of(RankSource source) {
  const auto* found =
      std::find_if(kLaunchers.begin(), kLaunchers.end(), [&](auto& entry) { return entry.source == source; });
  return found == kLaunchers.end() ? nullptr : found;
}

}  // namespace

Confinement::Confinement(const NodeState& whole_node, const BusyThreads& confined)
    : node(whole_node),
      threads(confined),
      process(*threads.workers().front().process),
      ancestors(node.ancestors_of(process)),
      cpus(threads.of(process).cpus()) {}

const ProcessState* Confinement::launcher() const {
  const auto found =
      std::find_if(ancestors.begin(), ancestors.end(), [](auto* up) { return is_launcher_name(up->name); });
  return found == ancestors.end() ? nullptr : *found;
}

std::size_t Confinement::cores_for_each() const {
  const auto share = node.granted_cores() / std::max<std::size_t>(1, busy_threads_of(node).processes().size());
  return std::max<std::size_t>(1, std::min(threads.most_threads(), share));
}

std::size_t Confinement::cpus_per_core() const {
  const auto all = node.allocated_cpus();
  return std::max<std::size_t>(1, all.size() / std::max<std::size_t>(1, node.cores_of(all).size()));
}

std::string Confinement::thread_limit() const {
  const auto cores = cores_for_each();
  return cores < threads.most_threads() && process.heeds_omp_num_threads ? fmt::format("OMP_NUM_THREADS={} ", cores)
                                                                         : "";
}

Advice explain_binding(const NodeState& node, const BusyThreads& threads) {
  const Confinement given(node, threads);
  for (const auto blame : {blame_wrapper, blame_launcher_option, blame_srun_option, blame_intel_mpi, blame_open_mpi,
                           blame_srun, blame_flux, blame_mvapich, blame_openmp, blame_parent}) {
    if (auto advice = blame(given)) return *advice;
  }
  return {"", given.remedy()};
}

std::string binding_remedy(const NodeState& node, const BusyThreads& threads) {
  const Confinement given(node, threads);
  const auto* launcher = launcher_of(given.process.rank_source);
  return launcher != nullptr
             ? launcher->bind(given)
             : fmt::format("Leave them unpinned, so that they may use {}.", name_cpus(node.allocated_cpus()));
}

std::string_view local_rank_variable(RankSource source) {
  const auto* launcher = launcher_of(source);
  return launcher != nullptr ? launcher->local_rank_variable : "";
}

}  // namespace jobtop
