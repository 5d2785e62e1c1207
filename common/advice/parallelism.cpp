#include "common/advice/parallelism.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// A short option means something else to each program. The first of each is the one to advise.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kShortOptions{{
    {"make gmake ninja parallel ctest", "-j"},
    {"xargs", "-P"},
    {"snakemake", "-c -j"},
    {"pytest", "-n"},
    {"bwa bwa-mem2 minimap2 spades.py fastqc", "-t"},
    {"bowtie2 bowtie2-align-s hisat2 hisat2-align-s pigz salmon", "-p"},
    {"samtools", "-@"},
    {"xz zstd", "-T"},
    {"blastn blastp blastx", "-num_threads"},
}};

bool is_long_worker_option(std::string_view word) {
  return is_one_of(
      word, {"--jobs",        "--cores",       "--threads",     "--workers",     "--processes",  "--cpus",   "--cpu",
             "--nproc",       "--max-procs",   "--parallel",    "--nthreads",    "--nworkers",   "--n-jobs", "--n_jobs",
             "--num-workers", "--num_workers", "--num-threads", "--num_threads", "--runThreadN", "-ntomp"});
}

std::vector<std::string_view> short_options_of(std::string_view program) {
  for (const auto& [programs, options] : kShortOptions) {
    if (const auto names = words(programs); std::count(names.begin(), names.end(), program) > 0) return words(options);
  }
  return {};
}

// Of a script, its own name.
std::string_view program_in(const std::vector<std::string_view>& command) {
  const auto first = base_name(command.empty() ? "" : command.front());
  const bool is_interpreter = first.starts_with("python") || is_one_of(first, {"perl", "Rscript"});
  const auto script = std::find_if(command.begin() + (is_interpreter ? 1 : 0), command.end(),
                                   [](auto word) { return !word.starts_with('-'); });
  return script == command.end() ? first : base_name(*script);
}

std::optional<WorkerSetting> setting_in(const ProcessState& process) {
  const auto command = words(process.program->command);
  const std::string program(program_in(command));
  const auto short_options = short_options_of(program);
  for (auto word = command.begin(); word != command.end(); ++word) {
    const auto digits = word->find_last_not_of("0123456789") + 1;
    auto name = word->substr(0, digits);
    if (name.ends_with('=')) name.remove_suffix(1);
    if (!is_long_worker_option(name) && std::count(short_options.begin(), short_options.end(), name) == 0) continue;
    const bool is_apart = digits == word->size() && word + 1 != command.end();
    if (const auto count = parse_number<std::uint32_t>(is_apart ? *(word + 1) : word->substr(digits)); count > 0U) {
      return WorkerSetting{program, fmt::format("{}{}", word->substr(0, digits), is_apart ? " " : ""),
                           count.value_or(0)};
    }
  }
  // These run one at a time unless they are told otherwise.
  return is_one_of(program, {"make", "gmake", "xargs"})
             ? std::optional(WorkerSetting{program, fmt::format("{} ", short_options.front()), 0})
             : std::nullopt;
}

}  // namespace

std::optional<WorkerSetting> find_worker_setting(const NodeState& node, const ProcessState& process) {
  auto family = node.ancestors_of(process);
  family.insert(family.begin(), &process);
  std::optional<WorkerSetting> untold;
  for (const auto* member : family) {
    // A shell's command line may hold a whole script.
    if (is_launcher_name(member->name) || is_one_of(member->name, {"sh", "bash", "dash", "slurm_script"})) continue;
    auto setting = setting_in(*member);
    if (setting && setting->count > 0) return setting;
    // A make inherits the option of the make that started it.
    if (setting) untold = std::move(setting);
  }
  if (untold) return untold;
  // Only a program that is known to have OpenMP heeds that.
  const auto threads = process.barrier_percent
                           ? parse_number<std::uint32_t>(process.program->variable("OMP_NUM_THREADS").value_or(""))
                           : std::nullopt;
  return threads ? std::optional(WorkerSetting{process.name, "OMP_NUM_THREADS=", *threads, true}) : std::nullopt;
}

bool runs_pytorch(const ProcessState& process) {
  return process.has_pytorch || process.rank_source == RankSource::kTorch ||
         contains(process.program->command, "torchrun");
}

std::string usual_thread_option(const ProcessState& process, std::size_t count) {
  const auto program = program_in(words(process.program->command));
  if (const auto options = short_options_of(program); !options.empty()) {
    return fmt::format("{} {} {}", program, options.front(), count);
  }
  if (runs_pytorch(process)) return fmt::format("torch.set_num_threads({})", count);
  if (process.language == Language::kPython) {
    return fmt::format("n_jobs={0}, max_workers={0} or threadpoolctl.threadpool_limits({0}), whichever starts them",
                       count);
  }
  if (process.name == "java") return fmt::format("java -XX:ActiveProcessorCount={}", count);
  if (process.name == "julia") return fmt::format("julia --threads={}", count);
  if (process.name == "R") {
    return fmt::format("data.table::setDTthreads({0}) or RhpcBLASctl::blas_set_num_threads({0})", count);
  }
  return lower_case(process.name).starts_with("matlab") ? fmt::format("maxNumCompThreads({})", count) : "";
}

}  // namespace jobtop
