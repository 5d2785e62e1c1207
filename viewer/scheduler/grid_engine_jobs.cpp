#include "viewer/scheduler/grid_engine_jobs.hpp"

#include <fmt/format.h>
#include <pwd.h>

#include <boost/property_tree/xml_parser.hpp>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "common/base/strings.hpp"
#include "viewer/scheduler/job_records.hpp"

namespace jobtop {
namespace {

// Nothing for INFINITY. A small letter counts in thousands.
std::optional<Bytes> parse_limit(std::string_view text) {
  const auto power = text.empty() ? std::string_view::npos : std::string_view("kmgt").find(text.back());
  const auto bytes = parse_size(text);
  if (!bytes || *bytes == 0 || power == std::string_view::npos) return bytes > 0U ? bytes : std::nullopt;
  return static_cast<Bytes>(static_cast<double>(*bytes) * std::pow(1000.0 / 1024, static_cast<double>(power + 1)));
}

ScheduledJob new_job(std::string_view number, std::string_view tasks, std::string_view name, std::string_view owner) {
  const auto id = tasks.empty() ? std::string(number) : fmt::format("{}.{}", number, tasks);
  ScheduledJob job{.info = {.id = id,
                            .name = std::string(name),
                            .scheduler = SchedulerKind::kGridEngine,
                            .array_id = std::string(tasks.empty() ? "" : number),
                            .task_count = static_cast<std::uint32_t>(std::max<std::size_t>(1, tasks_in(id).size()))},
                   .member_ids = {id}};
  set_owner(job, owner);
  return job;
}

// From letters such as "r", "hqw", "Eqw" and "dr". A job still shows "t", for transfer, when its script has begun.
void set_state(JobInfo& job, std::string_view letters, bool waits_for_jobs) {
  const auto has = [&](const char* any) { return letters.find_first_of(any) != std::string_view::npos; };
  job.phase = has("qw")    ? JobPhase::kPending
              : has("d")   ? JobPhase::kEnding
              : has("sST") ? JobPhase::kSuspended
              : has("rt")  ? JobPhase::kRunning
                           : JobPhase::kPending;
  constexpr std::array<const char*, 4> kWords{"PENDING", "RUNNING", "SUSPENDED", "DELETING"};
  job.state = kWords.at(static_cast<std::size_t>(job.phase));
  if (job.phase != JobPhase::kPending) return;
  job.reason = has("Eh") ? letters : "";
  job.plain_reason = has("E")                     ? "could not start; qstat -j says why"
                     : has("h") && waits_for_jobs ? "waits for another job"
                     : has("h")                   ? "is held; qrls releases it"
                                                  : "waits for its turn";
}

// qstat has an entry for each slot, and may have one more for the script.
ScheduledJob queued_job_of(const std::vector<const Xml*>& entries) {
  const auto is_master = [](const Xml* entry) { return text_of(*entry, "master") != "SLAVE"; };
  const auto master = std::find_if(entries.begin(), entries.end(), is_master);
  const auto& first = master == entries.end() ? *entries.front() : **master;
  const auto& full_name = text_of(first, "full_job_name");
  auto job = new_job(text_of(first, "JB_job_number"), text_of(first, "tasks"),
                     full_name.empty() ? text_of(first, "JB_name") : full_name, text_of(first, "JB_owner"));
  auto& info = job.info;
  set_state(info, text_of(first, "state"), !text_of(first, "predecessor_jobs").empty());
  job.restarts = contains(text_of(first, "state"), "R") ? 1 : 0;
  const auto queue = split(text_of(first, "queue_name"), '@');
  GridEngineJob details{std::string(queue.front())};
  info.held.cpus = parse_number<std::uint32_t>(text_of(first, "slots")).value_or(1);
  for (const auto* entry : entries) {
    for (const auto& [tag, element] : *entry) {
      const auto& name = text_of(element, "<xmlattr>.name");
      if (tag == "hard_request" && name == "h_rt") info.time_limit = parse_duration(element.data());
      if (tag == "hard_request" && name == "h_vmem") details.address_space = parse_limit(element.data());
      if (tag != "granted_pe") continue;
      info.held.cpus = parse_number<std::uint32_t>(element.data()).value_or(1);
      info.held.form = name;
    }
  }
  job.details = details;
  if (info.phase == JobPhase::kPending) return job;
  info.elapsed = time_since(text_of(first, "JAT_start_time"), "%Y-%m-%dT%T");
  add_node(job, queue.back(), {.cpus = entries.size() > info.held.cpus ? 0U : 1U});
  for (const auto* entry : entries) {
    if (entry != &first) add_node(job, split(text_of(*entry, "queue_name"), '@').back(), {.cpus = 1});
  }
  return job;
}

using AccountFields = std::map<std::string_view, std::string_view>;

// "7s", "5.420s"
std::optional<Seconds> accounted_seconds(std::string_view text) { return parse_real(text.substr(0, text.find('s'))); }

// Of a job that has failed. h_rt and h_vmem may be the queue's, and are judged with its limits.
std::string remark_on(AccountFields& script, const JobInfo& job) {
  const auto& category = script["category"];
  const auto cpu_time = accounted_seconds(script["cpu"]).value_or(0) / std::max(1U, job.held.cpus);
  for (const auto& [name, used] :
       {std::pair("s_rt=", job.elapsed.value_or(0)), {"s_cpu=", cpu_time}, {"h_cpu=", cpu_time}}) {
    const auto limit = value_after(category, name, ", ");
    if (const auto most = parse_duration(limit); most && used >= *most * 0.99) {
      return fmt::format("It had reached its limit {}{}; ask for more.", name, limit);
    }
  }
  const auto failure = split(script["failed"], ':');
  // 100 is any signal.
  if (failure.size() < 2 || trim(failure.front()) == "100") return "";
  return fmt::format("Grid Engine's reason is \"{}\".", trim(failure.back()));
}

// A parallel job has a record for each task that its launcher started, and last of all the script's.
ScheduledJob accounted_job_from(std::vector<AccountFields>& records) {
  auto last = records.back();
  // Numbers come round again, and a job that is rescheduled (25) has a record of each run.
  const auto ago = [](std::string_view time) { return time_since(std::string(time), "%a %b %d %T %Y").value_or(0); };
  const auto is_earlier = [&](AccountFields& record) {
    return ago(record["end_time"]) > ago(last["qsub_time"]) + 1 || record["failed"].starts_with("25");
  };
  records.erase(std::remove_if(records.begin(), records.end() - 1, is_earlier), records.end() - 1);
  auto job = new_job(last["jobnumber"], parse_number<std::uint32_t>(last["taskid"]) ? last["taskid"] : "",
                     last["jobname"], last["owner"]);
  auto& info = job.info;
  info.phase = JobPhase::kEnded;
  info.held = {.cpus = parse_number<std::uint32_t>(last["slots"]).value_or(0),
               .form = std::string(last["granted_pe"] == "NONE" ? "" : last["granted_pe"])};
  info.time_limit = parse_duration(value_after(last["category"], "h_rt=", ", "));
  GridEngineJob details{std::string(last["qname"]), parse_limit(value_after(last["category"], "h_vmem=", ", "))};
  auto* script = &last;
  for (auto& record : records) {
    const auto elapsed = accounted_seconds(record["ru_wallclock"]);
    if (elapsed >= info.elapsed) {
      info.elapsed = elapsed;
      script = &record;
    }
    add_node(job, record["hostname"], {});
    info.usage.cpu_time = info.usage.cpu_time.value_or(0) + accounted_seconds(record["cpu"]).value_or(0);
    details.peak = std::max(details.peak, parse_size(record["maxvmem"]));
  }
  if (job.nodes.size() == 1) job.shares.begin()->second.cpus = info.held.cpus;
  // "137 (Killed)", "100 : assumedly after job"
  const auto code_in = [&](const char* name) {
    return parse_number<int>(split((*script)[name], ' ').front()).value_or(0);
  };
  const bool has_failed = code_in("failed") != 0;
  has_failed ? set_shell_status(job, code_in("exit_status"))
             : set_wait_status(job, (code_in("exit_status") & 0xFF) << 8);
  constexpr int kCannotOpenFile = 26;
  if (has_failed) info.outcome = code_in("failed") == kCannotOpenFile ? EndCause::kNoOutput : EndCause::kExitCode;
  info.state = info.outcome == EndCause::kCompleted ? "DONE" : "FAILED";
  if (info.outcome == EndCause::kExitCode) job.end_remark = remark_on(*script, info);
  details.was_killed = has_failed && job.wait_status == SIGKILL;
  job.details = details;
  return job;
}

}  // namespace

Xml parse_xml(const std::string& text) try {
  std::istringstream stream(text);
  Xml tree;
  boost::property_tree::read_xml(stream, tree);
  return tree;
} catch (const boost::property_tree::ptree_error&) {
  return {};
}

const Xml& child_of(const Xml& tree, const char* path) {
  static const Xml kNothing;
  return tree.get_child(path, kNothing);
}
const std::string& text_of(const Xml& tree, const char* path) { return child_of(tree, path).data(); }

std::uint64_t number_of(const ScheduledJob& job) {
  return parse_job_id(job.info.array_id.empty() ? job.info.id : job.info.array_id).value_or(JobId()).number;
}

QueueLimits parse_queue_limits(std::string_view qconf_output) {
  QueueLimits limits;
  for (const auto line : words(qconf_output, "\n")) {
    const auto parts = words(line);
    // "1:00:00,[n1=2:00:00]" differs by host.
    if (parts.size() != 2 || contains(line, ",")) continue;
    if (parts[0] == "h_rt") limits.time = parse_duration(parts[1]);
    if (parts[0] == "h_vmem") limits.address_space = parse_limit(parts[1]);
  }
  return limits;
}

void apply_limits(ScheduledJob& job, const QueueLimits& limits) {
  const auto details = std::any_cast<GridEngineJob>(job.details);
  auto& info = job.info;
  if (!info.time_limit) info.time_limit = limits.time;
  const auto for_a_slot = details.address_space ? details.address_space : limits.address_space;
  info.held.memory_parts = 1;
  for (auto& [node, share] : job.shares) {
    share.memory_parts = std::max(1U, share.cpus);
    info.held.memory_parts = std::max(info.held.memory_parts, share.memory_parts);
    if (!for_a_slot) continue;
    share.memory_bytes = *for_a_slot * share.memory_parts;
    share.limits_address_space = info.held.limits_address_space = true;
    // The accounts do not say how the slots of several nodes were spread.
    if (share.cpus > 0) info.held.memory_bytes = std::max(info.held.memory_bytes, share.memory_bytes);
  }
  // While a job without that limit runs, its nodes know better.
  if ((info.held.memory_bytes || !info.is_alive()) && details.peak > 0U) {
    info.usage.peak_bytes = details.peak;
    info.usage.may_include_cache = false;
  }
  if (!details.was_killed) return;
  if (info.time_limit && info.elapsed >= *info.time_limit - 1) {
    info.outcome = EndCause::kTimeLimit;
  } else if (info.held.memory_bytes && details.peak >= info.held.memory_bytes) {
    info.outcome = EndCause::kOutOfMemory;
  }
}

std::vector<std::string> grid_engine_log_paths(const ScheduledJob& job, const Xml& details) {
  const auto* account = job.owner ? getpwuid(*job.owner) : nullptr;
  const std::string home = account != nullptr ? account->pw_dir : "";
  const auto& chosen_folder = text_of(details, "JB_cwd");
  const auto task = parse_job_id(job.info.id).value_or(JobId()).task;
  std::vector<std::string> paths;
  for (const auto& [list, letter] : {std::pair("JB_stdout_path_list", 'o'), {"JB_stderr_path_list", 'e'}}) {
    if (letter == 'e' && is_one_of(text_of(details, "JB_merge_stderr"), {"true", "1"})) break;
    const auto& named = child_of(details, list);
    auto path = named.empty() ? "" : text_of(named.front().second, "PN_path");
    // Its own name for the file, also in a folder that the job names.
    if (path.empty() || path.ends_with('/')) {
      path += fmt::format("$JOB_NAME.{}$JOB_ID{}", letter, task ? ".$TASK_ID" : "");
    }
    for (const auto& [variable, value] : {std::pair("$JOB_ID", std::to_string(number_of(job))),
                                          {"$TASK_ID", task ? std::to_string(*task) : "undefined"},
                                          {"$HOME", home},
                                          {"$USER", job.info.user},
                                          {"$HOSTNAME", job.nodes.empty() ? "" : job.nodes.front()},
                                          {"$JOB_NAME", job.info.name}}) {
      path = replaced(path, variable, value);
    }
    path = std::filesystem::path(chosen_folder.empty() ? home : chosen_folder) / path;
    if (path != "/dev/null" && (paths.empty() || path != paths.front())) paths.push_back(path);
  }
  return paths;
}

std::optional<Bytes> running_peak(const ScheduledJob& job, const Xml& details) {
  const auto wanted = std::to_string(parse_job_id(job.info.id).value_or(JobId()).task.value_or(1));
  for (const auto& task : child_of(details, "JB_ja_tasks")) {
    if (text_of(task.second, "JAT_task_number") != wanted || job.nodes.size() != 1) continue;
    for (const auto& usage : child_of(task.second, "JAT_scaled_usage_list")) {
      if (text_of(usage.second, "UA_name") == "maxvmem") return parse_size(text_of(usage.second, "UA_value"));
    }
  }
  return std::nullopt;
}

void explain_waiting(JobInfo& job, const Xml& details) {
  if (job.phase != JobPhase::kPending) return;
  const auto start = parse_number<std::time_t>(text_of(details, "JB_execution_time")).value_or(0);
  // Univa's counts milliseconds.
  constexpr std::time_t kMostSeconds = 100'000'000'000;
  if (job.reason.empty() && static_cast<Seconds>(start > kMostSeconds ? start / 1000 : start) > wall_now()) {
    job.plain_reason = "waits for the start time that it asked for";
  }
  for (const auto& task : child_of(details, "JB_ja_tasks")) {
    const auto& messages = child_of(task.second, "JAT_message_list");
    if (messages.empty() || !contains(job.reason, "E")) continue;
    // It begins with the time and "[UID:PID]: ".
    const auto& message = text_of(messages.back().second, "QIM_message");
    const auto end_of_prefix = message.find("]: ");
    job.plain_reason = fmt::format("could not start, and will not until qmod -cj clears its {}",
                                   message.substr(end_of_prefix == std::string::npos ? 0 : end_of_prefix + 3));
  }
}

std::vector<ScheduledJob> parse_grid_engine_jobs(const std::string& qstat_output) {
  const auto tree = parse_xml(qstat_output);
  std::map<std::pair<std::string, std::string>, std::vector<const Xml*>> entries;
  for (const auto* part : {"job_info.queue_info", "job_info.job_info"}) {
    for (const auto& [tag, entry] : child_of(tree, part)) {
      const auto& number = text_of(entry, "JB_job_number");
      if (parse_number<std::uint64_t>(number)) entries[{number, text_of(entry, "tasks")}].push_back(&entry);
    }
  }
  std::vector<ScheduledJob> jobs;
  jobs.reserve(entries.size());
  for (const auto& [id, its_entries] : entries) jobs.push_back(queued_job_of(its_entries));
  return jobs;
}

std::vector<ScheduledJob> parse_grid_engine_accounts(std::string_view qacct_output) {
  std::vector<AccountFields> records;
  for (const auto line : words(qacct_output, "\n")) {
    if (line.starts_with("=====")) records.emplace_back();
    const auto blank = std::min(line.find(' '), line.size());
    if (!records.empty()) records.back().emplace(line.substr(0, blank), trim(line.substr(blank)));
  }
  std::map<std::pair<std::string_view, std::string_view>, std::vector<AccountFields>> by_job;
  for (auto& record : records) {
    if (parse_number<std::uint64_t>(record["jobnumber"])) {
      by_job[{record["jobnumber"], record["taskid"]}].push_back(record);
    }
  }
  std::vector<ScheduledJob> jobs;
  jobs.reserve(by_job.size());
  for (auto& [id, its_records] : by_job) jobs.push_back(accounted_job_from(its_records));
  return jobs;
}

}  // namespace jobtop
