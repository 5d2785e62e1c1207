// Who narrowed a mask. Each suspect is named only on evidence that it, and not another, did it.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/base/strings.hpp"
#include "common/model/average.hpp"
#include "common/rules/busy_threads.hpp"

namespace jobtop {
namespace {

// The facts of one confined process.
struct Case {
  const RuleInput& input;
  const BusyThreads& threads;
  const ProcessState& process;
  Processes ancestors;
  // Where its workers may run.
  CpuSet cpus;

  std::string_view variable(std::string_view name) const { return process.program->variable(name).value_or(""); }
  const ProcessState* launcher() const {
    const auto found =
        std::find_if(ancestors.begin(), ancestors.end(), [](auto* up) { return is_launcher_name(up->name); });
    return found == ancestors.end() ? nullptr : *found;
  }
};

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

// The pinning tool and its options in a command line: "taskset -c 0".
std::string pinning_words(std::string_view command) {
  std::vector<std::string> found;
  for (const auto word : words(command)) {
    if (found.empty() ? is_pinning_tool(base_name(word))
                      : word.find_first_of("-0123456789$") == 0 || contains(word, ":")) {
      found.emplace_back(found.empty() ? base_name(word) : word);
    } else if (!found.empty()) {
      break;
    }
  }
  // numactl may only place memory.
  const auto text = join(found, " ");
  const bool binds_cpus =
      !text.starts_with("numactl") || contains(text, "cpu") || contains(text, "-C") || contains(text, "-N");
  return binds_cpus ? text : "";
}

std::optional<Advice> blame_wrapper(const Case& given) {
  auto tool = given.process.program->started_through;
  auto suspects = given.ancestors;
  for (const auto& other : given.input.node.processes) {
    if (is_launcher_name(other.name) && contains(other.program->command, given.process.name)) {
      suspects.push_back(&other);
    }
  }
  for (const auto* suspect : suspects) {
    if (auto text = pinning_words(suspect->program->command); !text.empty()) {
      tool = std::move(text);
      break;
    }
    if (tool.empty()) tool = suspect->program->started_through;
  }
  // Something further in may have narrowed what the tool allowed: a launcher that it started, or the program itself.
  const auto started_wider = [&](const ProcessState* ancestor) {
    return ancestor->program->started_through == tool && !given.threads.cpus().contains(ancestor->affinity);
  };
  const auto listed =
      contains(tool, " -c ") || contains(tool, " -C ") ? CpuSet::parse(words(tool).back()) : std::nullopt;

  if (tool.empty() || tool == "numactl" || std::any_of(given.ancestors.begin(), given.ancestors.end(), started_wider) ||
      (listed && !given.threads.cpus().contains(*listed))) {
    return std::nullopt;
  }
  return Advice{
      fmt::format("`{}` in the launch command confines them to {}.", tool, name_cpus(given.threads.cpus())),
      fmt::format("Remove {} from the command. {}", words(tool).front(), binding_remedy(given.input, given.threads))};
}

// An option that lists CPUs, with its value, as it was typed.
std::string listing_option(std::string_view command) {
  const auto parts = words(command);
  for (std::size_t index = 1; index < parts.size(); ++index) {
    const auto equals = parts[index].find('=');
    const bool is_apart = equals == std::string_view::npos && index + 1 < parts.size();
    const auto option = is_apart ? fmt::format("{} {}", parts[index], parts[index + 1]) : std::string(parts[index]);
    auto name = parts[index].substr(0, equals);
    while (name.starts_with('-')) name.remove_prefix(1);
    const auto has = [&](std::string_view part) { return contains(lower_case(option), part); };
    if (!parts[index].starts_with('-')) continue;
    if (is_one_of(name, {"cpu-set", "cpu-list", "rankfile", "rf", "slot-list"}) ||
        (is_one_of(name, {"cpu-bind", "cpu_bind", "bind-to", "binding", "map-by"}) &&
         (has("map_") || has("mask_") || has("user:") || has("pe-list") || has("rankfile")))) {
      return option;
    }
  }
  return "";
}

Advice blame_option(const Case& given, std::string_view launcher, std::string_view option) {
  return {fmt::format("`{} {}` confines them to {}.", launcher, option, name_cpus(given.threads.cpus())),
          fmt::format("Remove {}. {}", option, binding_remedy(given.input, given.threads))};
}

// What srun has told this task, whichever shell or wrapper lies between them.
std::optional<Advice> blame_srun_option(const Case& given) {
  const auto type = given.variable("SLURM_CPU_BIND_TYPE");
  const auto own = given.variable("SLURM_CPU_BIND_LIST");
  const auto mask = type == "map_cpu:" ? CpuSet::parse(own) : type == "mask_cpu:" ? parse_hex_mask(own) : std::nullopt;
  if (mask != given.cpus) return std::nullopt;
  if (const auto whole = given.variable("SLURM_CPU_BIND"); type == "map_cpu:" && contains(whole, type)) {
    return blame_option(given, "srun", fmt::format("--cpu-bind={}", whole.substr(whole.find(type))));
  }
  // srun makes masks of its own too, so here it takes the command line, which only the first node has.
  for (const auto& other : given.input.node.processes) {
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

std::optional<Advice> blame_launcher_option(const Case& given) {
  auto suspects = given.ancestors;
  // Under a scheduler, mpiexec starts even its local proxy through srun.
  for (const auto& other : given.input.node.processes) {
    if (given.process.rank_source == RankSource::kHydra && other.name.starts_with("mpiexec"))
      suspects.push_back(&other);
  }
  for (const auto* launcher : suspects) {
    const auto option = is_launcher_name(launcher->name) ? listing_option(launcher->program->command) : "";
    if (!option.empty()) return blame_option(given, launcher->name.substr(0, launcher->name.find('.')), option);
  }
  return blame_srun_option(given);
}

std::optional<Advice> blame_intel_mpi(const Case& given) {
  if (given.process.rank_source != RankSource::kIntelMpi ||
      CpuSet::parse(given.variable("I_MPI_PIN_INFO")) != given.cpus) {
    return std::nullopt;
  }
  const auto listed = given.variable("I_MPI_PIN_PROCESSOR_LIST");
  return Advice{
      listed.empty() ? fmt::format("Intel MPI pinned each rank to {}, and all of its threads inherit that.",
                                   counted(given.cpus.size(), "CPU"))
                     : fmt::format("I_MPI_PIN_PROCESSOR_LIST={} makes Intel MPI pin them to {}.", listed,
                                   name_cpus(given.threads.cpus())),
      (listed.empty() ? "" : "Run `unset I_MPI_PIN_PROCESSOR_LIST`. ") + binding_remedy(given.input, given.threads)};
}

// It pins each process to one core inside MPI_Init, unless told not to. From version 3 its variables start with MVP_.
std::optional<Advice> blame_mvapich(const Case& given) {
  const auto setting = [&](std::string_view name) {
    return fmt::format("{}{}", given.variable(fmt::format("MV2_{}", name)),
                       given.variable(fmt::format("MVP_{}", name)));
  };
  const bool is_mvapich = given.process.uses_mvapich || !setting("COMM_WORLD_LOCAL_RANK").empty();
  const bool started_wider = given.ancestors.empty() || given.ancestors.front()->affinity != given.cpus;
  if (!is_mvapich || setting("ENABLE_AFFINITY") == "0" || !started_wider ||
      (setting("CPU_MAPPING").empty() && given.input.node.cores_of(given.cpus).size() != 1)) {
    return std::nullopt;
  }
  return Advice{"MVAPICH pins each rank in MPI_Init, from the first core on, and all of a rank's threads inherit that.",
                "Before the launch: export MV2_ENABLE_AFFINITY=0 MVP_ENABLE_AFFINITY=0"};
}

std::optional<Advice> blame_open_mpi(const Case& given) {
  if (given.process.rank_source != RankSource::kOpenMpi) return std::nullopt;
  const auto* launcher = given.launcher();
  const auto command = launcher != nullptr ? std::string_view(launcher->program->command) : "";
  if (given.variable("OMPI_MCA_orte_bound_at_launch") != "1") {
    // Open MPI 5 leaves no mark, but binds to cores unless told otherwise.
    const bool is_version_5 = launcher != nullptr && launcher->name.starts_with("prte");
    const auto told = [](std::string_view text) { return contains(text, "none") || contains(text, "oversubscribe"); };
    const auto& all = given.input.node.processes;
    const bool told_not_to = told(given.variable("PRTE_MCA_hwloc_default_binding_policy")) ||
                             told(given.variable("OMPI_MCA_hwloc_base_binding_policy")) || told(command);
    const bool command_seen =
        std::any_of(all.begin(), all.end(), [](const auto& other) { return other.name == "prterun"; });
    if (!is_version_5 || told_not_to || !command_seen || given.input.node.cores_of(given.cpus).size() != 1) {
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
  if (std::any_of(processes.begin(), processes.end(), is_other_rank) && !contains(command, "overload")) {
    return std::nullopt;
  }
  const auto cores = given.input.node.cores_of(given.cpus).size();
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
      binding_remedy(given.input, given.threads) + " Or leave them free: mpirun --bind-to none ..."};
}

std::optional<Advice> blame_srun(const Case& given) {
  const auto mask = parse_hex_mask(given.variable("SLURM_CPU_BIND_LIST"));
  const auto& node = given.input.node;
  if (given.variable("SLURM_CPU_BIND_TYPE") != "mask_cpu:" || !mask ||
      node.cores_of(*mask) != node.cores_of(given.cpus)) {
    return std::nullopt;
  }
  if (const auto* launcher = given.launcher(); launcher != nullptr || given.process.rank_source != RankSource::kSrun) {
    return Advice{fmt::format("srun bound {} to {}, and everything that it starts inherits that.",
                              launcher != nullptr ? launcher->name : "the step", name_cpus(*mask)),
                  fmt::format("Give that step the whole node: srun --cpu-bind=none --cpus-per-task={} ...",
                              slurm_cpus_for(node, given.process, node.granted_cores()))};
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
        binding_remedy(given.input, given.threads)};
  }
  return Advice{fmt::format("srun bound each task to {}, and all that a task starts inherits that.",
                            counted(mask->size(), "CPU")),
                binding_remedy(given.input, given.threads)};
}

std::optional<Advice> blame_openmp(const Case& given) {
  std::vector<std::string> settings;
  std::vector<std::string> names;
  const bool switched_off = lower_case(given.variable("OMP_PROC_BIND")) == "false";
  for (const std::string name : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) {
    const auto value = given.variable(name);
    const bool binds = name == "KMP_AFFINITY"
                           ? !contains(value, "none") && !contains(value, "disabled") && value != "verbose"
                           : !switched_off;
    if (value.empty() || !binds) continue;
    settings.push_back(fmt::format("{}={}", name, value));
    names.push_back(name);
  }
  // The runtime pins the main thread to a single place.
  if (settings.empty() || given.input.node.cores_of(given.process.affinity).size() > 1) return std::nullopt;
  const auto setting = join(settings, " with ");
  const auto unset = "unset " + join(names, " ");
  const auto plain_remedy = fmt::format("Run `{}` before the launch.", unset);
  if (given.threads.within(given.cpus).processes().size() == 1) {
    if (given.cpus.size() < given.threads.of(given.process).workers().size()) {
      return Advice{setting + " makes the OpenMP runtime pin these threads to the same place.", plain_remedy};
    }
    return Advice{setting + " makes the OpenMP runtime pin these threads to hyperthreads of the same cores.",
                  fmt::format("Run `{}; export OMP_PLACES=cores` before the launch.", unset)};
  }
  // CPUs given by number override a rank's mask, so binding the ranks would not help.
  if (contains(setting, "GOMP_CPU_AFFINITY") || contains(setting, "{") || contains(setting, "proclist")) {
    return Advice{setting + " gives every process the same list of CPUs, and each starts at the first.", plain_remedy};
  }
  return Advice{setting + " pins each process to the first CPUs of the mask that they all share.",
                given.process.rank ? fmt::format("{} To keep it, each rank needs its own mask. {}", plain_remedy,
                                                 binding_remedy(given.input, given.threads))
                                   : plain_remedy};
}

std::optional<Advice> blame_parent(const Case& given) {
  const ProcessState* source = nullptr;
  for (const auto* ancestor : given.ancestors) {
    if (ancestor->affinity.empty() || !given.threads.cpus().contains(ancestor->affinity)) break;
    source = ancestor;
  }
  // A parent may be part of the pile itself.
  if (source == nullptr) {
    const auto processes = given.threads.processes();
    const auto is_child = [&](const ProcessState* other) { return other->ppid == given.process.id.pid; };
    if (std::none_of(processes.begin(), processes.end(), is_child)) return std::nullopt;
    source = &given.process;
  }
  const auto everything = given.input.node.allocated_cpus().to_string();
  const auto cause = fmt::format("They inherit the mask of {} (PID {}), which is itself pinned to {}", source->name,
                                 source->id.pid, name_cpus(source->affinity));
  if (is_launcher_name(source->name) || is_wrapper_name(source->name)) {
    return Advice{cause + ".", fmt::format("Start {} unpinned, with no taskset or binding on it. {}", source->name,
                                           binding_remedy(given.input, given.threads))};
  }
  return Advice{
      cause + "; a library that pins its caller does this.",
      source->name.starts_with("python")
          ? fmt::format("After the imports and before starting workers, call os.sched_setaffinity(0, "
                        "range(os.cpu_count())); for OpenBLAS, export OPENBLAS_MAIN_FREE=1.")
          : fmt::format("Widen the mask before workers start (taskset -acp {} PID, or sched_setaffinity); for "
                        "OpenBLAS, export OPENBLAS_MAIN_FREE=1.",
                        everything)};
}

}  // namespace

Advice explain_binding(const RuleInput& input, const BusyThreads& threads) {
  const auto& process = *threads.workers().front().process;
  const Case given{input, threads, process, input.node.ancestors_of(process), threads.of(process).cpus()};
  for (const auto blame : {blame_wrapper, blame_launcher_option, blame_intel_mpi, blame_open_mpi, blame_srun,
                           blame_mvapich, blame_openmp, blame_parent}) {
    if (auto advice = blame(given)) return *advice;
  }
  return {"", binding_remedy(input, threads)};
}

}  // namespace jobtop
