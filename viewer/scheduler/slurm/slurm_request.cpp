#include "viewer/scheduler/slurm/slurm_request.hpp"

#include <fmt/format.h>

#include "common/base/strings.hpp"
#include "viewer/scheduler/job_records.hpp"
#include "viewer/transport/srun/slurm_text.hpp"

namespace jobtop {
namespace {

// Of a range such as "2-4", the least.
std::uint32_t count_of(std::string_view text) {
  return parse_number<std::uint32_t>(text.substr(0, text.find_first_of("-:"))).value_or(0);
}

// "1500", "4g" or "4GB".
Bytes amount_of(std::string_view text) {
  return parse_real(text) ? parse_bytes(fmt::format("{}M", text)) : parse_size(text).value_or(0);
}

}  // namespace

std::string_view field_of(std::string_view records, std::string_view key) {
  std::optional<std::string_view> value;
  for (auto word : words(records)) {
    if (!word.starts_with(key) || !word.substr(key.size()).starts_with('=')) continue;
    word.remove_prefix(key.size() + 1);
    if (value && value != word) return "";
    value = word;
  }
  return value.value_or("");
}

SubmitLine split_submit_line(std::string_view line) {
  const auto takes_next_word = [](std::string_view option) {
    return (option.starts_with("--") ? !contains(option, "=") : option.size() == 2) &&
           !is_one_of(option, {"--parsable",
                               "--exclusive",
                               "--requeue",
                               "--no-requeue",
                               "--hold",
                               "--wait",
                               "--contiguous",
                               "--overcommit",
                               "--oversubscribe",
                               "--quiet",
                               "--verbose",
                               "--no-kill",
                               "--spread-job",
                               "--use-min-nodes",
                               "--reboot",
                               "--nice",
                               "--get-user-env",
                               "--propagate",
                               "--ignore-pbs",
                               "--pty",
                               "-H",
                               "-W",
                               "-O",
                               "-s",
                               "-Q",
                               "-v",
                               "-k"});
  };
  const auto parts = words(line);
  for (std::size_t index = 1; index < parts.size(); ++index) {
    const auto word = parts[index];
    const auto before = line.substr(0, static_cast<std::size_t>(word.data() - line.data()));
    if (word.starts_with("--wrap")) return {before};
    // A colon parts the components of a heterogeneous job.
    if (!word.starts_with('-') && word != ":") return {before, word};
    if (word != ":" && takes_next_word(word)) ++index;
  }
  return {line};
}

void read_submit_options(std::string_view command_line, RequestForm& form) {
  const auto parts = words(command_line);
  for (auto part = parts.begin(); part != parts.end() && !part->starts_with("--wrap") && !part->starts_with('#');
       ++part) {
    const auto name = part->substr(0, part->starts_with("--") ? part->find('=') : 2);
    auto value = part->substr(std::min(part->size(), name.size() + (part->starts_with("--") ? 1 : 0)));
    if (value.empty() && part + 1 != parts.end()) value = *(part + 1);
    if (name == "--mem") form.memory = CountedBy::kNode;
    if (name == "--mem-per-cpu") form.memory = CountedBy::kCpu;
    if (name == "--mem-per-gpu") std::tie(form.memory, form.gpu_bytes) = std::pair(CountedBy::kGpu, amount_of(value));
    if (name == "--open-mode") form.appends_to_log = value.starts_with('a');
    if (name == "--cpus-per-gpu") form.gpu_cpus = count_of(value);
    if (is_one_of(name, {"-n", "--ntasks"})) form.tasks = count_of(value);
    if (is_one_of(name, {"-N", "--nodes"})) form.least_nodes = count_of(value);
    if (is_one_of(name, {"--ntasks-per-node", "--tasks-per-node"})) form.most_node_tasks = count_of(value);
  }
}

void read_directives(std::string_view script, RequestForm& form) {
  constexpr std::string_view kMark = "#SBATCH";
  for (const auto line : words(script, "\r\n")) {
    // sbatch stops at the first command.
    if (!trim(line).empty() && !trim(line).starts_with('#')) return;
    if (line.starts_with(kMark)) read_submit_options(line.substr(kMark.size()), form);
  }
}

void read_job_record(std::string_view scontrol_output, RequestForm& form) {
  const auto field = [&](std::string_view key) { return field_of(scontrol_output, key); };
  // "gres:gpu:2" or "gres/gpu=2"
  const auto last_part = [&](std::string_view key) { return field(key).substr(field(key).find_last_of(":=") + 1); };
  if (!field("MemPerTres").empty()) {
    form.memory = CountedBy::kGpu;
    form.gpu_bytes = amount_of(last_part("MemPerTres"));
  } else if (field("MinMemoryCPU").empty() != field("MinMemoryNode").empty()) {
    form.memory = field("MinMemoryCPU").empty() ? CountedBy::kNode : CountedBy::kCpu;
    form.cpu_bytes = parse_bytes(field("MinMemoryCPU"));
  }
  if (!field("CpusPerTres").empty()) form.gpu_cpus = count_of(last_part("CpusPerTres"));
  if (const auto tasks = count_of(field("NumTasks")); tasks > 0) form.tasks = tasks;
  if (const auto most = count_of(field("NtasksPerN:B:S:C")); most > 0) form.most_node_tasks = most;
  // ":1" is --hint=nomultithread.
  if (field("ReqB:S:C:T").ends_with(":1") && form.cpus == 0) form.cpus = form.tasks * count_of(field("CPUs/Task"));
}

std::string gpu_option_of(std::string_view per_node, std::string_view per_job, std::string_view per_other) {
  const bool is_per_job = contains(per_job, "gpu");
  const auto request = is_per_job ? per_job : per_node;
  if (contains(per_other, "gpu") || (is_per_job && contains(per_node, "gpu")) || contains(request, ",")) return "";
  // "gres:gpu:a100:2", "gres/gpu:2" or "gres/gpu=2", by the version; the type and the number may be missing.
  auto parts = words(request, ":/=");
  if (!parts.empty() && parts.front() == "gres") parts.erase(parts.begin());
  if (!parts.empty() && parse_number<std::uint32_t>(parts.back())) parts.pop_back();
  if (parts.empty() || parts.size() > 2 || parts.front() != "gpu") return "";
  const auto type = parts.size() == 2 ? fmt::format("{}:", parts.back()) : "";
  if (shell_quote("x" + type) != "x" + type) return "";
  // Beside --gpus-per-node, whose request looks the same, --gres counts.
  return (is_per_job ? "--gpus=" : "--gres=gpu:") + type;
}

}  // namespace jobtop
