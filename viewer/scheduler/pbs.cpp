// OpenPBS and PBS Professional.
#include <fmt/format.h>

#include <ctime>
#include <set>

#include "common/base/strings.hpp"
#include "viewer/scheduler/command_scheduler.hpp"
#include "viewer/scheduler/job_records.hpp"
#include "viewer/scheduler/replies.hpp"
#include "viewer/transport/job_owner.hpp"

namespace jobtop {
namespace {

using PbsFields = std::map<std::string_view, std::string_view>;

std::uint32_t count_in(std::string_view text) { return parse_number<std::uint32_t>(text).value_or(0); }

// "n1/0*2+n2/0" and "(n1:ncpus=2:mem=1gb)+(n2[0]:ncpus=1+n2[1]:ncpus=1)" have an entry for each chunk.
void add_chunks(ScheduledJob& job, std::string_view hosts, std::string_view vnodes) {
  const auto chunks = words(vnodes, "()");
  std::size_t index = 0;
  for (const auto host : words(hosts, "+")) {
    NodeShare share;
    for (const auto resource : words(index < chunks.size() ? chunks[index] : "", ":+")) {
      if (resource.starts_with("ncpus=")) share.cpus += count_in(resource.substr(6));
      const auto bytes = resource.starts_with("mem=") ? parse_size(resource.substr(4)) : std::nullopt;
      if (bytes > 0U) share.memory_bytes = share.memory_bytes.value_or(0) + bytes.value_or(0);
    }
    add_node(job, host.substr(0, host.find_first_of("/:")), share);
    index += 2;
  }
}

void describe_pbs_end(ScheduledJob& job, PbsFields& fields) {
  static const std::map<int, EndCause> kOwnCodes{{-29, EndCause::kTimeLimit},   {-28, EndCause::kTimeLimit},
                                                 {-27, EndCause::kOutOfMemory}, {-26, EndCause::kOutOfMemory},
                                                 {-20, EndCause::kNodeFailure}, {-14, EndCause::kNodeFailure}};
  const auto status = parse_number<int>(fields["Exit_status"]);
  const auto comment = fields["comment"];
  if (status && kOwnCodes.contains(*status)) {
    job.info.outcome = kOwnCodes.at(*status);
  } else if (fields["substate"] == "91" || contains(comment, "terminated")) {
    job.info.outcome = EndCause::kCancelled;
  } else if (comment == "Subjob finished") {
    // A task that is no longer stored whole shows its array's status.
    set_wait_status(job, 0);
  } else if (status >= 0 && (status > 0 || comment != "Subjob failed")) {
    const int code = status.value_or(0);
    set_wait_status(job, code > 256 ? (code - 256) & 0x7F : (code & 0xFF) << 8);
  } else if (status || comment == "Subjob failed") {
    job.info.outcome = EndCause::kExitCode;
  }
}

void describe_pbs_wait(JobInfo& job, PbsFields& fields) {
  const auto comment = fields["comment"];
  const bool is_reason = comment.starts_with("Not Running: ") || comment.starts_with("Can Never Run: ");
  job.reason = is_reason ? trim(comment.substr(comment.find(':') + 1)) : "";
  job.can_start = !comment.starts_with("Can Never");
  job.plain_reason = !job.can_start ? fmt::format("can never start ({})", job.reason)
                     : job.state == "HELD" && !fields["depend"].empty() ? "waits for another job"
                     : job.state == "HELD"                              ? "is held; qrls releases it"
                     : job.state == "WAITING"                           ? "waits for the start time that it asked for"
                     : is_reason                                        ? fmt::format("waits ({})", job.reason)
                                                                        : "waits for its turn";
  if (std::tm start{};
      strptime(std::string(fields["estimated.start_time"]).c_str(), "%a %b %d %T %Y", &start) != nullptr) {
    job.expected_start = fmt::format("{}-{:02}-{:02} {:02}:{:02}", start.tm_year + 1900, start.tm_mon + 1,
                                     start.tm_mday, start.tm_hour, start.tm_min);
  }
}

std::vector<std::string> pbs_log_paths(const JobId& id, PbsFields& fields) {
  std::vector<std::string> paths;
  for (const auto* stream : {"Output_Path", "Error_Path"}) {
    // "login:/home/me/job.o7". Joined streams go to the one that is named first.
    const auto path = fields[stream].substr(fields[stream].find(':') + 1);
    if (fields["Join_Path"] == (*stream == 'O' ? "eo" : "oe") || !path.starts_with('/') || path.starts_with("/dev/")) {
      continue;
    }
    paths.push_back(replaced(std::string(path), "^array_index^", std::to_string(id.task.value_or(0))));
  }
  return paths;
}

ScheduledJob pbs_job_of(std::string_view name, const JobId& id, PbsFields& fields) {
  static const std::map<std::string_view, std::pair<std::string_view, JobPhase>> kStates{
      {"R", {"RUNNING", JobPhase::kRunning}},     {"E", {"EXITING", JobPhase::kEnding}},
      {"S", {"SUSPENDED", JobPhase::kSuspended}}, {"U", {"SUSPENDED", JobPhase::kSuspended}},
      {"F", {"FINISHED", JobPhase::kEnded}},      {"X", {"FINISHED", JobPhase::kEnded}},
      {"M", {"MOVED", JobPhase::kEnded}},         {"H", {"HELD", JobPhase::kPending}},
      {"W", {"WAITING", JobPhase::kPending}}};
  const auto known = kStates.find(fields["job_state"]);
  const auto [state, phase] =
      known != kStates.end() ? known->second : std::pair<std::string_view, JobPhase>("QUEUED", JobPhase::kPending);
  const auto select = fields["Resource_List.select"];
  ScheduledJob job{.info = {.id = std::string(name),
                            .name = std::string(fields["Job_Name"]),
                            .state = std::string(state),
                            .elapsed = parse_duration(fields["resources_used.walltime"]),
                            .time_limit = parse_duration(fields["Resource_List.walltime"]),
                            .scheduler = SchedulerKind::kPbs,
                            .phase = phase,
                            .held = {.tasks = count_in(fields["Resource_List.mpiprocs"]),
                                     .cpus = count_in(fields["Resource_List.ncpus"]),
                                     .gpus = count_in(fields["Resource_List.ngpus"]),
                                     .has_parts = contains(select, "+"),
                                     .form = std::string(select)},
                            .array_id = id.task ? fmt::format("{}[]{}", id.number, id.server) : ""},
                   .member_ids = {std::string(name.substr(0, name.find('.')))},
                   .restarts = std::max(1U, count_in(fields["run_count"])) - 1,
                   .log_paths = pbs_log_paths(id, fields),
                   .is_log_spooled = true,
                   .details = true};
  auto& info = job.info;
  job.asked_for_gpus = info.held.gpus > 0;
  set_owner(job, fields["Job_Owner"].substr(0, fields["Job_Owner"].find('@')));
  if (phase == JobPhase::kPending) {
    describe_pbs_wait(info, fields);
    return job;
  }
  add_chunks(job, fields["exec_host"], fields["exec_vnode"]);
  // The time used is up to two minutes old. The time since the start also counts a suspension.
  const auto since_start = time_since(std::string(fields["stime"]), "%a %b %d %T %Y");
  if (info.is_running() && since_start && *since_start < info.elapsed.value_or(0) + 150) info.elapsed = since_start;
  // Its memory is the sum over all nodes.
  if (const auto peak = parse_size(fields["resources_used.mem"]); peak > 0U && job.nodes.size() == 1) {
    info.usage = {.peak_bytes = peak, .sampling_period = 10};
  }
  if (phase == JobPhase::kEnded) {
    info.usage.cpu_time = parse_duration(fields["resources_used.cput"]);
    describe_pbs_end(job, fields);
  }
  return job;
}

class Pbs : public CommandScheduler {
 public:
  explicit Pbs(EventLoop& loop)
      : CommandScheduler(loop, {SchedulerKind::kPbs, "qstat -u $USER", {"qstat", "--version"}}) {}
  std::vector<const char*> site_variables() const override { return {"PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT"}; }

 private:
  std::string enclosing_id() const override { return environment_value("PBS_JOBID"); }

  void query(Subscription& held, const JobSelection& selection, const ListHandler& then) override {
    if (selection.ids.empty() && selection.user) {
      // qstat -u has only a short form.
      return run(held, {"qselect", "-u", user_name(*selection.user)}, [this, &held, then](const Captured& answer) {
        if (answer.status != 0) return then({trouble_of("qselect", answer)});
        const auto ids = words(answer.output);
        ids.empty() ? then({}) : describe(held, {ids.begin(), ids.end()}, then);
      });
    }
    std::vector<std::string> ids;
    for (const auto& text : selection.ids) {
      const auto id = parse_job_id(text).value_or(JobId());
      // A bare number may be a job's or an array's, and qstat must be told which.
      if (!id.task && !contains(text, "[]")) ids.push_back(fmt::format("{}{}", id.number, id.server));
      ids.push_back(fmt::format("{}[{}]{}", id.number, id.task ? std::to_string(*id.task) : "", id.server));
    }
    describe(held, ids, then);
  }

  // With no ids, all that have not ended.
  void describe(Subscription& held, const std::vector<std::string>& ids, const ListHandler& then) {
    static constexpr int kUnknownJob = 153;
    static constexpr int kFinishedJob = 35;
    // In qstat's plain form a job's variables can pass for fields, and its JSON ends after the first id. This form
    // escapes line breaks, but its escape for the separator cannot be told from a backslash at the end of a value.
    const auto separator = new_separator();
    Command command{"qstat", "-f", "-t", "-F", "dsv", "-D", separator};
    if (has_history_ && !ids.empty()) command.emplace_back("-x");
    command.insert(command.end(), ids.begin(), ids.end());
    run(held, command, [this, &held, ids, separator, then](const Captured& answer) {
      if (has_history_ && contains(answer.errors, "job history")) {
        has_history_ = false;
        return describe(held, ids, then);
      }
      const bool has_answered = answer.status == 0 || answer.status == kUnknownJob || answer.status == kFinishedJob;
      then({has_answered ? "" : trouble_of("qstat", answer), parse_pbs_jobs(answer.output, separator)});
    });
  }

  bool has_history_ = true;
};

}  // namespace

std::vector<ScheduledJob> parse_pbs_jobs(std::string_view qstat_output, std::string_view separator) {
  constexpr std::string_view kHeading = "Job Id: ";
  std::vector<ScheduledJob> jobs;
  std::set<std::string_view> seen;
  for (const auto line : words(qstat_output, "\n")) {
    const auto pieces = split_at(line, separator);
    const auto name = line.starts_with(kHeading) ? pieces.front().substr(kHeading.size()) : "";
    const auto id = parse_job_id(name);
    if (!id || contains(name, "[]") || !seen.insert(name).second) continue;
    PbsFields fields;
    for (const auto piece : pieces) fields.emplace(piece.substr(0, piece.find('=')), piece.substr(piece.find('=') + 1));
    jobs.push_back(pbs_job_of(name, *id, fields));
  }
  merge_waiting_tasks(jobs);
  return jobs;
}

std::shared_ptr<Scheduler> make_pbs(EventLoop& loop) { return std::make_shared<Pbs>(loop); }

}  // namespace jobtop
