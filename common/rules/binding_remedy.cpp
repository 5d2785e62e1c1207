// How to start the job next time, in its launcher's words and with its own numbers.
#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.hpp"
#include "common/rules/busy_threads.hpp"

namespace jobtop {
namespace {

std::size_t cores_for_each(const RuleInput& input, const BusyThreads& threads) {
  const auto busy = busy_threads_of(input.node);
  const auto share = input.node.granted_cores() / std::max<std::size_t>(1, busy.processes().size());
  return std::max<std::size_t>(1, std::min(threads.most_threads(), share));
}

std::size_t cpus_per_core(const NodeState& node) {
  return std::max<std::size_t>(
      1, node.allocated_cpus().size() / std::max<std::size_t>(1, node.cores_of(node.allocated_cpus()).size()));
}

// "taskset -c 0-3, -c 4-7". Hyperthreads are numbered differently on every machine, so no formula would do.
std::string taskset_for_each(const NodeState& node, std::size_t processes, std::size_t cores_each) {
  constexpr std::size_t kMostShown = 8;
  const auto cores = node.cores_of(node.allocated_cpus()).ids();
  std::vector<std::string> options;
  for (std::size_t index = 0; index < std::min(processes, kMostShown); ++index) {
    CpuSet cpus;
    for (const auto& cpu : node.cpus) {
      const auto place = static_cast<std::size_t>(std::find(cores.begin(), cores.end(), cpu.core) - cores.begin());
      if (cpu.allocated && place / cores_each == index) cpus.insert(cpu.id);
    }
    if (!cpus.empty()) options.push_back("-c " + cpus.to_string());
  }
  return fmt::format("taskset {}{}", join(options, ", "), processes > kMostShown ? " and so on" : "");
}

}  // namespace

std::size_t slurm_cpus_for(const NodeState& node, const ProcessState& process, std::size_t cores) {
  const auto variable = [&](std::string_view name) { return process.program->variable(name).value_or(""); };
  const auto asked = parse_number<std::size_t>(variable("SLURM_THREADS_PER_CORE"));
  const bool counts_cores =
      contains(variable("SLURM_HINT"), "nomultithread") || node.scheduler_cpus == node.granted_cores();
  return cores * (counts_cores ? 1 : std::min(asked.value_or(cpus_per_core(node)), cpus_per_core(node)));
}

std::string binding_remedy(const RuleInput& input, const BusyThreads& threads) {
  const auto& node = input.node;
  const auto& process = *threads.workers().front().process;
  const auto cores = cores_for_each(input, threads);
  const auto fewer_threads = cores < threads.most_threads() ? fmt::format("OMP_NUM_THREADS={} ", cores) : "";
  switch (process.rank_source) {
    case RankSource::kOpenMpi:
      return fmt::format("Use {}mpirun --map-by slot:PE={} --bind-to core ...", fewer_threads, cores);
    case RankSource::kHydra:
      return fmt::format("Use {}mpiexec -bind-to core:{} ...", fewer_threads, cores);
    case RankSource::kIntelMpi:
      return fmt::format("Use {}I_MPI_PIN=1 I_MPI_PIN_DOMAIN={}:compact mpirun ...", fewer_threads,
                         cores * cpus_per_core(node));
    case RankSource::kSrun:
      if (threads.processes().size() > 1 && threads.processes()[1]->rank == process.rank) {
        return fmt::format("Use srun --ntasks-per-node=1 --cpus-per-task={} ... for a task that starts workers.",
                           slurm_cpus_for(node, process, node.granted_cores()));
      }
      return fmt::format("Use {}srun --cpus-per-task={} --cpu-bind=cores ...", fewer_threads,
                         slurm_cpus_for(node, process, cores));
    case RankSource::kPMatlab: {
      const auto processes = busy_threads_of(node).processes().size();
      return fmt::format(
          "Start the processes of the pMatlab triple [nodes {} {}] unpinned, or each on cores of its own: {}.",
          processes, threads.most_threads(), taskset_for_each(node, processes, cores));
    }
    default:
      return fmt::format("Leave them unpinned, so that they may use {}.", name_cpus(node.allocated_cpus()));
  }
}

}  // namespace jobtop
