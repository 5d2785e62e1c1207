#include "collector/logs/log_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <span>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

constexpr std::size_t kMostLogs = 4;

bool is_named_like_a_log(std::string_view path) {
  const auto name = base_name(path);
  // Weights & Biases logs its own traffic.
  return !contains(path, "/wandb/") && (name.ends_with(".log") || name.starts_with("log.") || name == "log" ||
                                        name == "OSZICAR" || name.ends_with("log.txt"));
}

bool is_named_like_data(std::string_view path) {
  return is_one_of(path.substr(path.rfind('.') + 1), {"csv", "tsv", "json", "jsonl", "xml", "sam", "vcf", "bed", "fa",
                                                      "fasta", "fq", "fastq", "gz", "xz", "bz2", "zst", "dat", "xyz"});
}

void add_log(Kernel& kernel, HeldFile file, std::vector<HeldFile>& logs) {
  const auto has = [&](auto is_same) { return std::any_of(logs.begin(), logs.end(), is_same); };
  if (logs.size() == kMostLogs || !file.path.starts_with('/') || file.path.starts_with("/dev/pts/") ||
      is_named_like_data(file.path) || has([&](auto& log) { return log.path == file.path; })) {
    return;
  }
  const auto facts = kernel.facts_of(file.handle());
  if (!facts || has([&](auto& log) { return log.facts.id == facts->id; })) return;
  file.facts = *facts;
  logs.push_back(std::move(file));
}

// Only logs and inputs are asked for their size: on NFS, that makes a file's writer flush it.
void add_open_files(Kernel& kernel, Pid pid, bool takes_any_name, JobFiles& files) {
  constexpr std::size_t kMostDescriptors = 64;
  constexpr Bytes kLargeInput = 16 * kMiB;
  const auto entries = kernel.list_numbers(process_path(pid, "fd"));
  for (const auto& entry : std::span(entries).first(std::min(entries.size(), kMostDescriptors))) {
    HeldFile file{pid, static_cast<int>(entry.number)};
    file.path = kernel.link_target(file.handle());
    if (!file.path.starts_with('/') || file.path.starts_with("/dev/pts/") || file.path.starts_with("/proc/")) continue;
    const auto info = kernel.read(process_path(pid, fmt::format("fdinfo/{}", entry.number))).value_or("");
    const auto flags = parse_number<unsigned>(value_after(info, "flags:\t"), 8);
    if (!flags) continue;
    if ((*flags & O_ACCMODE) != O_RDONLY) {
      if (takes_any_name || is_named_like_a_log(file.path)) add_log(kernel, std::move(file), files.logs);
    } else if (file.position(kernel) >= 64 * kKiB) {
      file.facts = kernel.facts_of(file.handle()).value_or(FileFacts());
      if (file.facts.size >= (files.input ? files.input->facts.size + 1 : kLargeInput)) files.input = std::move(file);
    }
  }
}

}  // namespace

LogSources choose_log_sources(const NodeState& node) {
  constexpr std::size_t kMostWorkers = 3;
  constexpr std::size_t kMostCarriers = 8;
  const auto is_helper = [](const ProcessState& process) {
    return is_wrapper_name(process.name) || is_launcher_name(process.name) ||
           has_role(process.name, ProgramRole::kPause);
  };
  const auto merit = [&](const ProcessState* process) {
    // The first rank is the one that speaks, also while it waits for the others.
    return std::tuple(!is_helper(*process), process->leads_rank,
                      process->leads_rank ? IdSet::kMaxId - process->rank.value_or(0) : 0,
                      process->demand() >= kBusyThreadDemand, process->cpu_time);
  };
  std::vector<const ProcessState*> ordered;
  for (const auto& process : node.processes) {
    if (process.state != 'Z') ordered.push_back(&process);
  }
  LogSources sources;
  if (ordered.empty()) return sources;
  const auto workers = std::span(ordered).first(std::min(ordered.size(), kMostWorkers));
  std::partial_sort(ordered.begin(), ordered.begin() + std::ssize(workers), ordered.end(),
                    [&](auto* a, auto* b) { return merit(a) > merit(b); });
  const auto& first = *workers.front();
  for (const auto* worker : workers) {
    // In a pipeline, the one that reads the input may have little to do.
    if (worker != &first && (worker->leads_rank || is_helper(*worker))) continue;
    sources.workers.push_back(worker->id.pid);
    sources.worker_starts.push_back(node.time - worker->age);
  }
  sources.is_python = first.language == Language::kPython || language_of_file(first.name) == Language::kPython;
  auto& writer = sources.writer;
  writer.inputs.command = first.program->command;
  writer.started_at = writer.driver_started_at = writer.script_started_at = node.time - first.age;
  for (const auto* ancestor : node.ancestors_of(first)) {
    sources.carriers.push_back(ancestor->id.pid);
    writer.script_started_at = node.time - ancestor->age;
    if (!is_wrapper_name(ancestor->name)) {
      writer.driver_started_at = writer.script_started_at;
    }
  }
  for (const auto* process : ordered) {
    const bool is_script = process->step == "batch" && node.find(process->ppid) == nullptr;
    if (is_script) writer.script_started_at = std::min(writer.script_started_at, node.time - process->age);
    const bool copies = program_named(process->name).copies_output;
    if (!is_script && (sources.carriers.size() >= kMostCarriers || !(is_launcher_name(process->name) || copies))) {
      continue;
    }
    sources.carriers.push_back(process->id.pid);
    if (copies) sources.copiers.push_back(process->id.pid);
  }
  return sources;
}

std::string HeldFile::handle() const { return process_path(pid, fmt::format("fd/{}", descriptor)); }

std::optional<Bytes> HeldFile::position(Kernel& kernel) const {
  return parse_number<Bytes>(
      value_after(kernel.read(process_path(pid, fmt::format("fdinfo/{}", descriptor))).value_or(""), "pos:\t"));
}

JobFiles find_job_files(Kernel& kernel, const LogSources& sources) {
  JobFiles files;
  const auto add_streams = [&](Pid pid) {
    for (const int descriptor : {1, 2}) {
      HeldFile file{pid, descriptor};
      file.path = kernel.link_target(file.handle());
      add_log(kernel, std::move(file), files.logs);
    }
  };
  if (sources.workers.empty()) return files;
  add_streams(sources.workers.front());
  for (const auto pid : sources.carriers) add_streams(pid);
  for (const auto pid : sources.workers) add_open_files(kernel, pid, false, files);
  for (const auto pid : sources.copiers) add_open_files(kernel, pid, true, files);
  for (const auto pid : sources.workers) add_streams(pid);
  return files;
}

}  // namespace jobtop
