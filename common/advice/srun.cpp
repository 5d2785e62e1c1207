// Tasks that Slurm's srun has bound.

#include <fmt/format.h>
#include <algorithm>

#include "common/advice/launchers.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// "0x00F0"
std::optional<CpuSet> parse_hex_mask(std::string_view text) {
  if (!text.starts_with("0x")) return std::nullopt;
  CpuSet cpus;
  for (std::uint32_t digit = 0; digit + 2 < text.size(); ++digit) {
    const auto bits = parse_number<unsigned>(text.substr(text.size() - 1 - digit, 1), 16);
    if (!bits) return std::nullopt;
    for (std::uint32_t bit = 0; bit < 4; ++bit) {
      if (((*bits >> bit) & 1U) != 0) cpus.insert(digit * 4 + bit);
    }
  }
  return cpus;
}

// What to ask for, to get that many whole cores. Whether hyperthreads count depends on the site and on the job.
std::size_t slurm_cpus_for(const Confinement& given, std::size_t cores) {
  const auto asked = parse_number<std::size_t>(given.variable("SLURM_THREADS_PER_CORE"));
  const bool counts_cores = contains(given.variable("SLURM_HINT"), "nomultithread") ||
                            given.node.scheduler_cpus == given.node.granted_cores();
  return cores * (counts_cores ? 1 : std::min(asked.value_or(given.cpus_per_core()), given.cpus_per_core()));
}

}  // namespace

// What srun has told this task, whichever shell or wrapper lies between them.
std::optional<Advice> blame_srun_option(const Confinement& given) {
  const auto type = given.variable("SLURM_CPU_BIND_TYPE");
  const auto own = given.variable("SLURM_CPU_BIND_LIST");
  const auto mask = type == "map_cpu:" ? CpuSet::parse(own) : type == "mask_cpu:" ? parse_hex_mask(own) : std::nullopt;
  if (mask != given.cpus) return std::nullopt;
  if (const auto whole = given.variable("SLURM_CPU_BIND"); type == "map_cpu:" && contains(whole, type)) {
    return blame_option(given, "srun", fmt::format("--cpu-bind={}", whole.substr(whole.find(type))));
  }
  // srun makes masks of its own too, so here it takes the command line, which only the first node has.
  for (const auto& other : given.node.processes) {
    const auto option = other.name == "srun" ? listing_option(other.program->command) : "";
    for (const auto listed : words(std::string_view(option).substr(option.rfind(':') + 1), ",")) {
      const auto digits = listed.substr(0, listed.find('*'));
      if (contains(option, type) &&
          parse_hex_mask(fmt::format("{}{}", digits.starts_with("0x") ? "" : "0x", digits)) == mask) {
        return blame_option(given, "srun", option);
      }
    }
  }
  return std::nullopt;
}

std::optional<Advice> blame_srun(const Confinement& given) {
  const auto mask = parse_hex_mask(given.variable("SLURM_CPU_BIND_LIST"));
  const auto& node = given.node;
  if (given.variable("SLURM_CPU_BIND_TYPE") != "mask_cpu:" || !mask ||
      node.cores_of(*mask) != node.cores_of(given.cpus)) {
    return std::nullopt;
  }
  if (const auto* launcher = given.launcher();
      launcher != nullptr || given.process.rank_source != RankSource::kScheduler) {
    return Advice{fmt::format("srun bound {} to {}, and everything that it starts inherits that.",
                              launcher != nullptr ? launcher->name : "the step", name_cpus(*mask)),
                  fmt::format("Give that step the whole node: srun --cpu-bind=none --cpus-per-task={} ...",
                              slurm_cpus_for(given, node.granted_cores()))};
  }
  const auto asked = parse_number<std::size_t>(given.variable("SLURM_CPUS_PER_TASK")).value_or(0);
  if (asked > mask->size()) {
    return Advice{
        fmt::format("srun gave each task {}: it does not inherit sbatch's --cpus-per-task={} (Slurm 22.05 to 23.02).",
                    counted(mask->size(), "CPU"), asked),
        fmt::format("Use srun --cpus-per-task={} ..., or export SRUN_CPUS_PER_TASK={} before it.", asked, asked)};
  }
  const auto sharers = given.threads.within(given.cpus).processes();
  if (std::any_of(sharers.begin(), sharers.end(), [&](auto* other) {
        return other->rank != given.process.rank && other->launch_id == given.process.launch_id;
      })) {
    return Advice{
        fmt::format("srun bound several tasks to {}, as --cpu-bind=mask_cpu or --overcommit can.", name_cpus(*mask)),
        given.remedy()};
  }
  return Advice{fmt::format("srun bound each task to {}, and all that a task starts inherits that.",
                            counted(mask->size(), "CPU")),
                given.remedy()};
}

std::string bind_with_srun(const Confinement& given) {
  if (const auto processes = given.threads.processes();
      processes.size() > 1 && processes[1]->rank == given.process.rank) {
    return fmt::format("Use srun --ntasks-per-node=1 --cpus-per-task={} ... for a task that starts workers.",
                       slurm_cpus_for(given, given.node.granted_cores()));
  }
  return fmt::format("Use {}srun --cpus-per-task={} --cpu-bind=cores ...", given.thread_limit(),
                     slurm_cpus_for(given, given.cores_for_each()));
}

}  // namespace jobtop
