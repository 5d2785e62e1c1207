// Ranks that Open MPI's mpirun has bound.

#include <fmt/format.h>
#include <algorithm>
#include <set>

#include "common/advice/launchers.hpp"
#include "common/base/strings.hpp"
#include "common/model/average.hpp"

namespace jobtop {

std::optional<Advice> blame_open_mpi(const Confinement& given) {
  if (given.process.rank_source != RankSource::kOpenMpi) return std::nullopt;
  const auto* launcher = given.launcher();
  const auto command = launcher != nullptr ? std::string_view(launcher->program->command) : "";
  if (given.variable("OMPI_MCA_orte_bound_at_launch") != "1") {
    // Open MPI 5 leaves no mark, but binds to cores unless told otherwise.
    const bool is_version_5 = launcher != nullptr && launcher->name.starts_with("prte");
    const auto told = [](std::string_view text) { return contains(text, "none") || contains(text, "oversubscribe"); };
    const auto& all = given.node.processes;
    const bool told_not_to = told(given.variable("PRTE_MCA_hwloc_default_binding_policy")) ||
                             told(given.variable("OMPI_MCA_hwloc_base_binding_policy")) || told(command);
    const bool command_seen =
        std::any_of(all.begin(), all.end(), [](const auto& other) { return other.name == "prterun"; });
    if (!is_version_5 || told_not_to || !command_seen || given.node.cores_of(given.cpus).size() != 1) {
      return std::nullopt;
    }
  }
  std::set<std::uint32_t> launches;
  for (const auto* process : given.threads.processes()) {
    if (process->state != kDepartedState) launches.insert(process->launch_id);
  }
  if (launches.size() > 1) {
    return Advice{
        fmt::format("{} mpiruns each bind from the first core, and none knows of the others.", launches.size()),
        "Start each with mpirun --bind-to none, or give each cores of its own with --cpu-set."};
  }
  // Ranks of one launch share a core only if something narrowed them further.
  const auto processes = given.threads.within(given.cpus).processes();
  const auto is_other_rank = [&](const ProcessState* other) { return other->rank != given.process.rank; };
  if (std::any_of(processes.begin(), processes.end(), is_other_rank)) {
    if (!contains(command, "overload-allowed")) return std::nullopt;
    return Advice{"`overload-allowed` has let mpirun bind several ranks to the same cores.",
                  "Use mpirun --bind-to none ..."};
  }
  const auto cores = given.node.cores_of(given.cpus).size();
  const auto options = lower_case(command);
  const auto parts = words(options, "=: ,");
  const auto request = std::find(parts.begin(), parts.end(), "pe");
  if (parts.end() - request > 1 && parse_number<std::size_t>(*(request + 1)) > cores) return std::nullopt;
  if (given.threads.most_threads() == 1) {
    return Advice{fmt::format("mpirun bound each rank to {}, and the workers that it starts inherit that.",
                              counted(cores, "core")),
                  "Use mpirun --bind-to none ..."};
  }
  return Advice{
      fmt::format("mpirun bound each rank to {}, and all of a rank's threads inherit that.", counted(cores, "core")),
      given.remedy() + " Or leave them free: mpirun --bind-to none ..."};
}

std::string bind_with_open_mpi(const Confinement& given) {
  return fmt::format("Use {}mpirun --map-by slot:PE={} --bind-to core ...", given.thread_limit(),
                     given.cores_for_each());
}

}  // namespace jobtop
