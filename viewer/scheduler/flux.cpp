// Flux, and its way onto a job's nodes.
#include <fmt/format.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/base/error.hpp"
#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"
#include "viewer/scheduler/command_scheduler.hpp"
#include "viewer/scheduler/job_records.hpp"
#include "viewer/scheduler/replies.hpp"
#include "viewer/transport/shell_transport.hpp"

namespace jobtop {
namespace {

using Json = nlohmann::json;

// ScheduledJob::details.
struct FluxJob {
  std::uint64_t number = 0;
  std::string folder;
};

// Through the job's own shell on each node, which takes none of its cores.
class FluxExec : public ShellTransport {
 public:
  FluxExec(EventLoop& loop, const ScheduledJob& job, Seconds timeout)
      : ShellTransport(loop),
        number_(std::any_cast<FluxJob>(job.details).number),
        nodes_(job.nodes),
        timeout_(timeout) {}
  Traits traits() const override { return {.name = "flux exec", .start_timeout = timeout_, .most_starting = 32}; }

 private:
  Carrier carrier_for(const NodeNames& nodes, const Command& on_node) const override {
    const auto index = std::find(nodes_.begin(), nodes_.end(), nodes.front()) - nodes_.begin();
    // It never flushes its output. It would hand on stdbuf's variables, and those of a job that we run in.
    Command command{
        "stdbuf", "-oL", "flux", "exec", fmt::format("--jobid={}", number_), fmt::format("--rank={}", index)};
    command.insert(command.end(), {"--dir=/", "env", "--unset=LD_PRELOAD", "--unset=_STDBUF_O", "--unset=FLUX_JOB_ID",
                                   fmt::format("{}=1", kHelperVariable)});
    command.insert(command.end(), on_node.begin(), on_node.end());
    return {{command, ChildCleanup::kEndOfInput}, [](const std::string& complaint, std::optional<int> /*status*/) {
              return fmt::format("flux exec failed ({}); before Flux 0.84 it may need --launcher ssh", complaint);
            }};
  }

  std::uint64_t number_;
  NodeNames nodes_;
  Seconds timeout_;
};

void describe_flux_end(ScheduledJob& job, const Json& record) {
  const auto status = record.find("waitstatus");
  if (status != record.end() && status->is_number_integer()) set_wait_status(job, status->get<int>());
  const auto result = record.value("result", "");
  const auto exception = record.value("/exception/type"_json_pointer, "");
  job.info.outcome = result == "COMPLETED"         ? EndCause::kCompleted
                     : result == "TIMEOUT"         ? EndCause::kTimeLimit
                     : result == "CANCELED"        ? EndCause::kCancelled
                     : exception == "node-failure" ? EndCause::kNodeFailure
                     : exception == "preempt"      ? EndCause::kPreempted
                     : exception == "oom"          ? EndCause::kOutOfMemory
                                                   : EndCause::kExitCode;
}

ScheduledJob flux_job_of(const Json& record) {
  const auto number = record.at("id").get<std::uint64_t>();
  const auto state = record.value("state", "");
  const auto count = [&](const char* name) { return record.value(name, 0U); };
  ScheduledJob job{.info = {.id = record.value("jobid", std::to_string(number)),
                            .name = record.value("name", ""),
                            .state = record.value("status", state),
                            .scheduler = SchedulerKind::kFlux,
                            .phase = state == "RUN"        ? JobPhase::kRunning
                                     : state == "CLEANUP"  ? JobPhase::kEnding
                                     : state == "INACTIVE" ? JobPhase::kEnded
                                                           : JobPhase::kPending,
                            .held = {.nodes = count("nnodes"), .tasks = count("ntasks"), .cpus = count("ncores")},
                            .user = record.value("username", "")},
                   .member_ids = {std::to_string(number)},
                   .owner = record.at("userid").get<uid_t>(),
                   .details = FluxJob{number, record.value("cwd", "")}};
  auto& info = job.info;
  if (const auto limit = record.value("duration", 0.0); limit > 0) info.time_limit = limit;
  if (info.phase == JobPhase::kPending) {
    info.plain_reason = state == "DEPEND"                  ? "waits for another job, or for its start time"
                        : record.value("urgency", 16) == 0 ? "is held; flux job urgency ID default releases it"
                                                           : "waits for its turn";
    return job;
  }
  info.elapsed = record.value("runtime", 0.0);
  if (const auto nodes = record.value("nodelist", ""); !nodes.empty()) job.nodes = expand_hosts(nodes);
  if (info.phase == JobPhase::kEnded) describe_flux_end(job, record);
  return job;
}

class Flux : public CommandScheduler {
 public:
  explicit Flux(EventLoop& loop) : CommandScheduler(loop, {SchedulerKind::kFlux, "flux jobs", {"flux", "version"}}) {}
  std::vector<const char*> site_variables() const override { return {"FLUX_URI"}; }
  bool takes_id(std::string_view id) const override {
    return !contains(id, "_") && id.find_first_of(".+[") == std::string_view::npos;
  }
  std::shared_ptr<Transport> transport_for(const ScheduledJob& job, const Settings& settings) override {
    return std::make_shared<FluxExec>(loop_for(loop(), job), job, settings.connect_seconds);
  }
  ChildSpec follow_step(const ScheduledJob& job, const std::string& /*node*/, const std::string& /*step*/) override {
    return {{"flux", "job", "attach", "--read-only", "--label-io", job.member_ids.front()}};
  }

 private:
  // A batch script's commands reach the job's own Flux, which does not have the job.
  std::string enclosing_id() const override {
    const auto own = environment_value("FLUX_JOB_ID");
    return own.empty() ? environment_value("FLUX_ENCLOSING_ID") : own;
  }

  void query(Subscription& held, const JobSelection& selection, const ListHandler& then) override {
    Command command{"flux", "jobs", "--json", "--count=0"};
    for (const auto& id : selection.ids) command.push_back(std::to_string(parse_job_id(id).value_or(JobId()).number));
    if (selection.ids.empty()) {
      command.push_back("--user=" + (selection.user ? std::to_string(*selection.user) : "all"));
    }
    run(held, command, [this, &held, then](const Captured& answer) {
      if (answer.status != 0 && !contains(answer.errors, " unknown")) return then({trouble_of("flux", answer)});
      auto list = read_reply("", [&] { return parse_flux_jobs(answer.output); });
      list.trouble.empty() ? add_logs(held, std::move(list.jobs), kMostLogsAtOnce, then) : then(std::move(list));
    });
  }

  // Only a job's specification names its log, and each takes a command.
  static constexpr int kMostLogsAtOnce = 50;
  void add_logs(Subscription& held, std::vector<ScheduledJob> jobs, int most, const ListHandler& then) {
    for (auto& job : jobs) {
      const auto& number = job.member_ids.front();
      if (logs_.contains(number)) job.log_paths = logs_[number];
      if (logs_.contains(number) || most == 0 || job.info.phase == JobPhase::kPending) continue;
      return run(held, {"flux", "job", "info", number, "jobspec"}, [this, &held, jobs, job, most, then](auto& answer) {
        const auto paths = log_paths_in(job, answer.output);
        // The id starts with ƒ or f by the locale of the job, which need not be ours.
        const auto& id = job.info.id;
        auto others = paths;
        for (auto& path : others) {
          path = replaced(path, id, id.starts_with('f') ? "ƒ" + id.substr(1) : replaced(id, "ƒ", "f"));
        }
        find_files(held, job, others,
                   [this, &held, jobs, job, paths, others, left = answer.status ? most - 1 : 0, then](auto& found) {
                     logs_[job.member_ids.front()] = found.empty() ? paths : others;
                     add_logs(held, jobs, left, then);
                   });
      });
    }
    then({"", std::move(jobs)});
  }

  static std::vector<std::string> log_paths_in(const ScheduledJob& job, std::string_view specification) try {
    const auto output = Json::parse(specification).at("/attributes/system/shell/options/output"_json_pointer);
    std::vector<std::string> paths;
    for (const auto* stream : {"stdout", "stderr"}) {
      auto path = output.value(stream, Json::object()).value("path", "");
      const auto& id = job.info.id;
      for (const auto& [tag, value] : {std::pair("{{id}}", id),
                                       {"{{jobid}}", id},
                                       {"{{id.dec}}", job.member_ids.front()},
                                       {"{{name}}", job.info.name}}) {
        path = replaced(path, tag, value);
      }
      if (path.empty() || contains(path, "{{")) continue;
      paths.push_back(std::filesystem::path(std::any_cast<FluxJob>(job.details).folder) / path);
    }
    return paths;
  } catch (const Json::exception&) {
    return {};
  }

  std::map<std::string, std::vector<std::string>> logs_;
};

}  // namespace

std::vector<ScheduledJob> parse_flux_jobs(std::string_view json) {
  const auto answer = Json::parse(json, nullptr, false);
  if (answer.is_discarded() && !trim(json).empty()) refuse_reply("flux");
  std::vector<ScheduledJob> jobs;
  // A single id gives a bare object.
  for (const auto& record : answer.contains("jobs") ? answer["jobs"] : Json::array({answer})) {
    try {
      jobs.push_back(flux_job_of(record));
    } catch (const std::exception&) {
      continue;
    }
  }
  return jobs;
}

std::shared_ptr<Scheduler> make_flux(EventLoop& loop) { return std::make_shared<Flux>(loop); }

}  // namespace jobtop
