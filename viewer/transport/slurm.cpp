#include "viewer/transport/slurm.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "common/base/error.hpp"
#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// Names and paths may hold any printable character.
constexpr char kSeparator = '\x1f';
constexpr std::array<std::string_view, 23> kFields{
    "JobID",      "JobArrayID", "HetJobID",    "HetJobOffset", "State",     "NodeList",      "UserID",    "UserName",
    "TimeUsed",   "TimeLimit",  "Reason",      "NumTasks",     "BatchHost", "tres-per-task", "exit_code", "DerivedEC",
    "RestartCnt", "ArrayJobID", "ArrayTaskID", "WorkDir",      "StdOut",    "StdErr",        "Name"};
using Row = std::map<std::string_view, std::string_view>;

// "gres:gpu:2", "cpu=4,gres/gpu:a100=2", "gres:gpu".
std::uint32_t gpus_in(std::string_view resources) {
  for (const auto resource : words(resources, ",")) {
    const auto parts = words(resource, ":=/");
    if (std::find(parts.begin(), parts.end(), "gpu") != parts.end()) {
      return parse_number<std::uint32_t>(parts.back()).value_or(1);
    }
  }
  return 0;
}

// Slurm's mark for a step that lost a process to the OOM killer.
constexpr int kOomPseudoSignal = 125;

// Depending on the command and its version, waitpid's own number or "CODE:SIGNAL".
std::optional<int> parse_wait_status(std::string_view text) {
  const auto parts = split(text, ':');
  if (parts.size() != 2) return parse_number<int>(text);
  return parse_number<std::uint8_t>(parts[0]).value_or(0) * 256 + parse_number<std::uint8_t>(parts[1]).value_or(0);
}

std::string expand_log_path(std::string_view pattern, Row& row) {
  const std::map<char, std::string_view> meanings{{'j', row["JobID"]},
                                                  {'J', row["JobID"]},
                                                  {'A', row["ArrayJobID"]},
                                                  {'a', row["ArrayTaskID"]},
                                                  {'x', row["Name"]},
                                                  {'u', row["UserName"]},
                                                  {'N', row["BatchHost"]},
                                                  {'n', "0"},
                                                  {'t', "0"},
                                                  {'s', "batch"},
                                                  {'%', "%"}};
  std::string path;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const auto letter = pattern[at] == '%' ? pattern.find_first_not_of("0123456789", at + 1) : std::string_view::npos;
    const auto meaning = letter == std::string_view::npos ? meanings.end() : meanings.find(pattern[letter]);
    if (meaning == meanings.end()) {
      path += pattern[at];
      continue;
    }
    const auto width = parse_number<std::uint8_t>(pattern.substr(at + 1, letter - at - 1)).value_or(0);
    path += fmt::format("{:0>{}}", meaning->second,
                        parse_number<std::uint32_t>(meaning->second) ? std::min<int>(width, 10) : 0);
    at = letter;
  }
  return path.starts_with('/') ? path : fmt::format("{}/{}", row["WorkDir"], path);
}

std::vector<std::string> log_paths_of(Row& row) {
  std::vector<std::string> paths;
  for (const auto* stream : {"StdOut", "StdErr"}) {
    if (is_one_of(row[stream], {"", "N/A", "(null)", "/dev/null"})) continue;
    if (auto path = expand_log_path(row[stream], row); paths.empty() || path != paths.front()) {
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

SlurmJob job_of(Row& row) {
  SlurmJob job;
  const auto het_group = parse_number<std::uint32_t>(row["HetJobOffset"]);
  job.raw_id = row[het_group ? "HetJobID" : "JobID"];
  job.info = {std::string(het_group ? row["HetJobID"] : row["JobArrayID"]),
              std::string(row["Name"]),
              std::string(row["State"]),
              std::string(row["Reason"] == "None" ? "" : row["Reason"]),
              parse_slurm_time(row["TimeUsed"]),
              parse_slurm_time(row["TimeLimit"])};
  job.components = {{std::string(row["JobID"]), het_group,
                     row["NodeList"].empty() ? std::vector<std::string>() : expand_hosts(row["NodeList"]),
                     gpus_in(row["tres-per-task"]) * parse_number<std::uint32_t>(row["NumTasks"]).value_or(1)}};
  job.owner = parse_number<uid_t>(row["UserID"]);
  job.restarts = parse_number<std::uint32_t>(row["RestartCnt"]).value_or(0);
  job.wait_status = parse_wait_status(row["exit_code"]);
  job.info.had_oom_killed_step = (parse_wait_status(row["DerivedEC"]).value_or(0) & 0x7F) == kOomPseudoSignal;
  job.log_paths = log_paths_of(row);
  return job;
}

}  // namespace

bool is_job_id(std::string_view text) {
  const auto mark = text.find_first_of("_+");
  return parse_number<std::uint32_t>(text.substr(0, mark)).value_or(0) > 0 &&
         (mark == std::string_view::npos || parse_number<std::uint32_t>(text.substr(mark + 1)));
}

std::optional<Seconds> parse_slurm_time(std::string_view text) {
  const auto parts = words(text, "-:");
  constexpr std::array<Seconds, 4> kUnits{1, 60, 3600, 86400};
  if (parts.size() < 2 || parts.size() > kUnits.size()) return std::nullopt;
  Seconds total = 0;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const auto number = parse_number<std::uint32_t>(parts[parts.size() - 1 - index]);
    if (!number) return std::nullopt;
    total += *number * kUnits.at(index);
  }
  return total;
}

Command squeue_command(const std::string& id) {
  std::vector<std::string> format;
  format.reserve(kFields.size());
  for (const auto field : kFields) format.push_back(fmt::format("{}:{}", field, kSeparator));
  // --local saves a request about federations, whose other clusters srun could not reach anyway.
  Command command{"squeue", "--local", "--noheader", "--all", "--Format=" + join(format, ",")};
  if (id.empty()) {
    command.push_back(fmt::format("--user={}", getuid()));
  } else {
    command.insert(command.end(), {"--states=all", "--jobs=" + id});
  }
  return command;
}

std::vector<SlurmJob> parse_jobs(std::string_view squeue_output) {
  std::vector<SlurmJob> jobs;
  for (const auto line : words(squeue_output, "\n")) {
    // A name with a newline in it ends early, and its rest is no row.
    const auto values = split(line, kSeparator);
    if (values.size() < kFields.size() || !is_job_id(values.front())) continue;
    Row row;
    for (std::size_t index = 0; index < kFields.size(); ++index) row[kFields.at(index)] = trim(values[index]);
    auto job = job_of(row);
    const auto same =
        std::find_if(jobs.begin(), jobs.end(), [&](const SlurmJob& other) { return other.raw_id == job.raw_id; });
    if (same == jobs.end()) {
      jobs.push_back(std::move(job));
      continue;
    }
    // The leader speaks for the job.
    if (job.components.front().het_group == 0U) std::swap(*same, job);
    same->components.insert(same->components.end(), job.components.begin(), job.components.end());
  }
  return jobs;
}

std::optional<SlurmJob> select_job(std::vector<SlurmJob> jobs, const std::string& id) {
  if (jobs.size() > 1) {
    std::erase_if(jobs, [&, any_alive = std::any_of(jobs.begin(), jobs.end(), [](auto& job) {
                              return job.info.state == "RUNNING";
                            })](const SlurmJob& job) { return any_alive && job.info.state != "RUNNING"; });
  }
  if (jobs.empty()) return std::nullopt;
  if (jobs.size() > 1) {
    throw Failure(fmt::format("job {} is an array of several tasks; name one, such as {}", id, jobs.back().info.id));
  }
  auto job = std::move(jobs.front());
  if (const auto plus = id.find('+'); plus != std::string::npos) {
    std::erase_if(job.components,
                  [&](auto& part) { return part.het_group != parse_number<std::uint32_t>(id.substr(plus + 1)); });
    if (job.components.empty()) return std::nullopt;
    job.info.id = id;
  } else if (job.components.front().het_group.value_or(0) > 0) {
    job.info.id += fmt::format("+{}", *job.components.front().het_group);
  }
  return job;
}

std::string squeue_trouble(const Captured& answer) {
  if (answer.status == 0 || contains(answer.errors, "Invalid job id")) return "";
  if (answer.status == 127) return "there is no squeue here; load Slurm's module, or use --hosts, --pid or --local";
  return fmt::format("Slurm's controller does not answer{}; check it with scontrol ping, or use --hosts",
                     answer.status ? " (" + last_complaint(answer.errors) + ")" : "");
}

Command sacct_command(const std::string& id) {
  return {"sacct",
          "--noheader",
          "--allocations",
          "--parsable2",
          fmt::format("--delimiter={}", kSeparator),
          "--jobs=" + id,
          "--format=JobID,JobIDRaw,UID,State,ExitCode,Elapsed,Timelimit,NodeList,WorkDir,JobName"};
}

std::optional<SlurmJob> parse_accounted_job(std::string_view sacct_output) {
  const auto values = split(sacct_output.substr(0, sacct_output.find('\n')), kSeparator);
  if (values.size() < 10 || values[3].empty()) return std::nullopt;
  SlurmJob job;
  // "CANCELLED by 1000"
  job.info = {std::string(values[0]),
              std::string(values[9]),
              std::string(values[3].substr(0, values[3].find(' '))),
              "",
              parse_slurm_time(values[5]),
              parse_slurm_time(values[6])};
  job.raw_id = values[1];
  job.owner = parse_number<uid_t>(values[2]);
  job.components = {
      {job.raw_id, std::nullopt,
       contains(values[7], " ") || values[7].empty() ? std::vector<std::string>() : expand_hosts(values[7])}};
  job.wait_status = parse_wait_status(values[4]);
  job.log_paths = {fmt::format("{}/slurm-{}.out", values[8], values[0])};
  return job;
}

}  // namespace jobtop
