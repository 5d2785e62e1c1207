#include "viewer/transport/target.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

std::vector<SlurmJob> query_jobs(EventLoop& loop, const std::string& id) {
  const auto answer = ask(loop, squeue_command(id), kSlurmTimeout);
  if (const auto trouble = squeue_trouble(answer); !trouble.empty()) throw Failure(trouble);
  return parse_jobs(answer.output);
}

SlurmJob find_job(EventLoop& loop, const std::string& id, bool is_raw_id) {
  auto jobs = query_jobs(loop, id);
  // One task of an array has the array's own number as its raw id.
  if (is_raw_id && jobs.size() > 1) std::erase_if(jobs, [&](const SlurmJob& job) { return job.raw_id != id; });
  if (auto job = select_job(std::move(jobs), id)) return *job;
  if (auto job = parse_accounted_job(ask(loop, sacct_command(id), kSlurmTimeout).output);
      job && !job->info.is_alive()) {
    return *job;
  }
  const auto log = std::filesystem::absolute(fmt::format("slurm-{}.out", id));
  if (file_exists(log)) return {.info = {.id = id, .state = "UNKNOWN"}, .raw_id = id, .log_paths = {log}};
  throw Failure(fmt::format("Slurm knows no job {}; list yours with squeue --me", id));
}

SlurmJob choose_job(EventLoop& loop, const JobPicker& pick) {
  auto jobs = query_jobs(loop, "");
  const auto is_running = [](const SlurmJob& job) { return job.info.state == "RUNNING"; };
  const auto running = std::stable_partition(jobs.begin(), jobs.end(), is_running) - jobs.begin();
  std::erase_if(jobs, [](const SlurmJob& job) { return !job.info.is_alive(); });
  if (jobs.empty()) {
    throw Failure("you have no job in Slurm's queue; name one that has ended, or use --local for this machine");
  }
  if (running == 1 || jobs.size() == 1) return jobs.front();
  std::vector<JobInfo> choices;
  choices.reserve(jobs.size());
  for (const auto& job : jobs) choices.push_back(job.info);
  return jobs.at(pick(choices));
}

}  // namespace

ResolvedTarget target_of(SlurmJob job, Launcher launcher, const Settings& settings) {
  ResolvedTarget subject{
      {.kind = ScopeKind::kJob}, make_route(launcher, settings, job.components, job.raw_id), job.info, std::nullopt};
  for (const auto& component : job.components) subject.scope.job_ids.push_back(component.raw_id);
  if (launcher == Launcher::kSsh) subject.info.target = job.info.id + " --launcher ssh";
  subject.job = std::move(job);
  return subject;
}

ResolvedTarget resolve_target(EventLoop& loop, const Target& target, const Settings& settings, const JobPicker& pick) {
  const Scope users{.name_pattern = target.name_pattern, .variables = target.variables};
  Command filters;
  if (!target.name_pattern.empty()) filters = {"--name", target.name_pattern};
  for (const auto& [name, value] : target.variables)
    filters.insert(filters.end(), {"--env", fmt::format("{}={}", name, value)});
  const auto filtered = [&](Command words) {
    words.insert(words.end(), filters.begin(), filters.end());
    return shell_command(words);
  };
  if (!target.hosts.empty()) {
    return {users,
            make_route(Launcher::kSsh, settings, {{.nodes = target.hosts}}),
            {.name = abridged_hosts(target.hosts), .target = filtered({"--hosts", compress_hosts(target.hosts)})},
            std::nullopt};
  }
  const auto here = make_route(Launcher::kLocal, settings, {{.nodes = {host_name()}}});
  if (target.pid) {
    return {{.kind = ScopeKind::kTree, .root = *target.pid},
            here,
            {.name = target.title.empty() ? fmt::format("PID {}", *target.pid) : target.title,
             .target = fmt::format("--pid {}", *target.pid)},
            std::nullopt};
  }
  const auto allocation = environment_value("SLURM_JOB_ID");
  if (target.local || (target.job_id.empty() && !find_program("squeue"))) {
    return {users, here, {.name = "your processes", .target = filtered({"--local"})}, std::nullopt};
  }

  auto job = !target.job_id.empty()  ? find_job(loop, target.job_id, false)
             : is_job_id(allocation) ? find_job(loop, allocation, true)
                                     : choose_job(loop, pick);
  if (job.owner && *job.owner != getuid()) {
    throw Failure(fmt::format("job {} belongs to another user (id {}), and only its owner may look inside; {}",
                              job.info.id, *job.owner,
                              getuid() == 0 ? fmt::format("use sudo -u '#{}' jobtop {}", *job.owner, job.info.id)
                                            : "ask them to run jobtop report"));
  }
  return target_of(std::move(job), target.over_ssh ? Launcher::kSsh : Launcher::kSrun, settings);
}

void require_running(const ResolvedTarget& subject) {
  const auto& job = subject.info;
  if (job.state == "RUNNING") return;
  if (job.state == "SUSPENDED" || job.state == "STOPPED") {
    throw Failure(
        fmt::format("{} is suspended, so nothing can start in it; try again when it has been resumed", job.title()));
  }
  if (job.is_alive()) {
    throw Failure(fmt::format("{} is pending{}; `jobtop {}` on a terminal waits for it to start", job.title(),
                              job.reason.empty() ? "" : " (" + job.reason + ")", job.id));
  }
  throw Failure(
      fmt::format("{} has finished ({}); `jobtop report {}` says how it ended", job.title(), job.state, job.id));
}

}  // namespace jobtop
