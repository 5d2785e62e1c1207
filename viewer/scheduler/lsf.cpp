// LSF, by its manual.
#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include <set>

#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "viewer/scheduler/command_scheduler.hpp"
#include "viewer/scheduler/job_records.hpp"
#include "viewer/scheduler/replies.hpp"
#include "viewer/transport/job_owner.hpp"

namespace jobtop {
namespace {

using LsfFields = std::map<std::string, std::string, std::less<>>;

// "12 second(s)", or as a clock.
std::optional<Seconds> lsf_duration(std::string_view text) { return parse_duration(text.substr(0, text.find(' '))); }

void describe_lsf_end(ScheduledJob& job, LsfFields& fields) {
  constexpr std::array<std::pair<std::string_view, EndCause>, 9> kReasons{{{"TERM_RUNLIMIT", EndCause::kTimeLimit},
                                                                           {"TERM_CPULIMIT", EndCause::kTimeLimit},
                                                                           {"TERM_DEADLINE", EndCause::kTimeLimit},
                                                                           {"TERM_MEMLIMIT", EndCause::kOutOfMemory},
                                                                           {"TERM_SWAP", EndCause::kOutOfMemory},
                                                                           {"_OWNER", EndCause::kCancelled},
                                                                           {"_ADMIN", EndCause::kCancelled},
                                                                           {"TERM_PREEMPT", EndCause::kPreempted},
                                                                           {"TERM_ZOMBIE", EndCause::kNodeFailure}}};
  set_shell_status(job, parse_number<std::uint8_t>(fields["EXIT_CODE"]).value_or(0));
  if (fields["STAT"] != "DONE") job.info.outcome = EndCause::kExitCode;
  for (const auto& [word, cause] : kReasons) {
    if (contains(fields["EXIT_REASON"], word)) job.info.outcome = cause;
  }
  job.info.usage.cpu_time = lsf_duration(fields["CPU_USED"]);
}

std::vector<std::string> lsf_log_paths(LsfFields& fields) {
  std::vector<std::string> paths;
  for (const auto* stream : {"OUTPUT_FILE", "ERROR_FILE"}) {
    const auto path = replaced(replaced(fields[stream], "%J", fields["JOBID"]), "%I", fields["JOBINDEX"]);
    if (!is_one_of(path, {"", "/dev/null"})) paths.push_back(std::filesystem::path(fields["EXEC_CWD"]) / path);
  }
  return paths;
}

ScheduledJob lsf_job_of(LsfFields& fields) {
  const auto& state = fields["STAT"];
  const bool is_task = !is_one_of(fields["JOBINDEX"], {"", "0"});
  const auto id = is_task ? fmt::format("{}[{}]", fields["JOBID"], fields["JOBINDEX"]) : fields["JOBID"];
  ScheduledJob job{.info = {.id = id,
                            .name = fields["JOB_NAME"],
                            .state = state,
                            .elapsed = lsf_duration(fields["RUN_TIME"]),
                            .scheduler = SchedulerKind::kLsf,
                            .phase = is_one_of(state, {"RUN", "UNKWN"})            ? JobPhase::kRunning
                                     : is_one_of(state, {"USUSP", "SSUSP"})        ? JobPhase::kSuspended
                                     : is_one_of(state, {"DONE", "EXIT", "ZOMBI"}) ? JobPhase::kEnded
                                                                                   : JobPhase::kPending,
                            .held = {.cpus = parse_number<std::uint32_t>(fields["NALLOC_SLOT"]).value_or(0)},
                            .array_id = is_task ? fields["JOBID"] : ""},
                   .member_ids = {id},
                   .log_paths = lsf_log_paths(fields),
                   .is_log_spooled = true,
                   .details = true};
  auto& info = job.info;
  set_owner(job, fields["USER"]);
  // Minutes, or a clock; either may have "/host" behind it.
  const auto limit = split(fields["RUNTIMELIMIT"], '/').front();
  if (const auto time = parse_duration(limit); time > 0) {
    info.time_limit = time.value_or(0) * (split(limit, ':').size() < 3 ? 60 : 1);
  }
  if (info.phase == JobPhase::kPending) {
    info.reason = trim(split(fields["PEND_REASON"], ';').front());
    info.plain_reason = state == "PSUSP"      ? "is held; bresume releases it"
                        : info.reason.empty() ? "waits for its turn"
                                              : fmt::format("waits ({})", info.reason);
    return job;
  }
  // "4*a:2*b", or "a:a:b". The slots are the CPUs, where a task has several.
  for (const auto entry : words(fields[fields["ALLOC_SLOT"].empty() ? "EXEC_HOST" : "ALLOC_SLOT"], ":")) {
    const auto parts = split(entry, '*');
    add_node(job, parts.back(), {.cpus = parts.size() == 2 ? parse_number<std::uint32_t>(parts[0]).value_or(0) : 1});
  }
  info.held.memory_parts = 1;
  // Both are of the whole job. Without a unit, the limit's is the site's.
  if (job.nodes.size() == 1) {
    if (const auto peak = parse_size(fields["MAX_MEM"]); peak > 0U) {
      info.usage = {.peak_bytes = peak, .sampling_period = 30};
    }
    if (!parse_real(fields["MEMLIMIT"])) info.held.memory_bytes = parse_size(fields["MEMLIMIT"]);
  }
  if (info.phase == JobPhase::kEnded) describe_lsf_end(job, fields);
  return job;
}

class Lsf : public CommandScheduler {
 public:
  explicit Lsf(EventLoop& loop) : CommandScheduler(loop, {SchedulerKind::kLsf, "bjobs", {"bjobs", "-V"}}) {}
  std::vector<const char*> site_variables() const override {
    return {"LSF_ENVDIR", "LSF_SERVERDIR", "LSF_LIBDIR", "LSF_BINDIR"};
  }

 private:
  std::string enclosing_id() const override {
    const auto index = environment_value("LSB_JOBINDEX");
    return environment_value("LSB_JOBID") + (is_one_of(index, {"", "0"}) ? "" : "[" + index + "]");
  }

  void query(Subscription& held, const JobSelection& selection, const ListHandler& then) override {
    Command command{"bjobs", "-json", "-o",
                    "jobid jobindex stat user exec_host alloc_slot nalloc_slot run_time runtimelimit cpu_used "
                    "max_mem memlimit exit_code exit_reason pend_reason output_file error_file exec_cwd job_name"};
    if (selection.ids.empty()) {
      command.insert(command.end(), {"-u", selection.user ? user_name(*selection.user) : "all"});
    }
    for (const auto& text : selection.ids) {
      const auto id = parse_job_id(text).value_or(JobId());
      command.push_back(id.task ? fmt::format("{}[{}]", id.number, *id.task) : std::to_string(id.number));
    }
    run(held, command, [this, then](const Captured& answer) {
      // It fails for an id that it does not know, and says so in a record.
      const bool has_answered =
          answer.status == 0 || contains(answer.output, "\"RECORDS\"") || contains(answer.errors, "found");
      then(read_reply(has_answered && answer.status != 127 ? "" : trouble_of("bjobs", answer),
                      [&] { return parse_lsf_jobs(answer.output); }));
    });
  }
};

// LSF's manual does not promise to escape a name. One that broke out of its string would repeat a key, or change the
// number of records. Control characters and broken UTF-8 must not spoil the answer for all.
nlohmann::json whole_lsf_answer(std::string_view json) {
  using Json = nlohmann::json;
  std::string text;
  for (const auto line : words(json, "\r\n")) text += without_controls(line) + ' ';
  std::vector<std::set<std::string>> keys;
  const auto check_keys = [&](int /*depth*/, Json::parse_event_t event, const Json& value) {
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      refuse_reply("bjobs");
    }
    return true;
  };
  auto answer = Json::parse(text, check_keys, false);
  if (!answer.contains("RECORDS") || (answer.contains("JOBS") && answer["JOBS"] != answer["RECORDS"].size())) {
    refuse_reply("bjobs");
  }
  return answer;
}

}  // namespace

std::vector<ScheduledJob> parse_lsf_jobs(std::string_view json) {
  // Without jobs it prints a sentence.
  if (!contains(json, "{")) return {};
  const auto answer = whole_lsf_answer(json);
  std::vector<ScheduledJob> jobs;
  for (const auto& record : answer.at("RECORDS")) {
    LsfFields fields;
    for (const auto& [name, value] : record.items()) {
      if (value.is_string() && value != "-") fields[name] = value.get<std::string>();
    }
    if (!fields.contains("ERROR") && parse_number<std::uint64_t>(fields["JOBID"])) jobs.push_back(lsf_job_of(fields));
  }
  merge_waiting_tasks(jobs);
  return jobs;
}

std::shared_ptr<Scheduler> make_lsf(EventLoop& loop) { return std::make_shared<Lsf>(loop); }

}  // namespace jobtop
