#include "viewer/scheduler/target.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"
#include "viewer/transport/shell_transport.hpp"

namespace jobtop {
namespace {

ScheduledJob choose_job(Scheduler& scheduler, const JobPicker& pick) {
  if (auto job = scheduler.enclosing_job()) return *job;
  auto jobs = scheduler.own_jobs();
  const auto running =
      std::stable_partition(jobs.begin(), jobs.end(), [](auto& job) { return job.info.is_running(); }) - jobs.begin();
  if (jobs.empty()) {
    throw Failure("you have no job in the queue; name one that has ended, or use --local for this machine");
  }
  if (running == 1 || jobs.size() == 1) return jobs.front();
  std::vector<JobInfo> choices;
  choices.reserve(jobs.size());
  for (const auto& job : jobs) choices.push_back(job.info);
  return jobs.at(pick(choices));
}

// Through tail, because a file server that hangs must not hang us.
Subscription read_log(EventLoop& loop, const std::vector<std::string>& paths, std::function<void(LogTail)> on_result) {
  return run_query(loop, {{"tail", "-c", "65536", "--", paths.back()}}, 5,
                   [paths, on_result = std::move(on_result)](const Captured& answer) {
                     LogTail tail;
                     if (answer.status == 0) tail.text = answer.output;
                     for (const auto& path : paths) {
                       const auto folder = std::filesystem::path(path).parent_path();
                       if (answer.status == 1 && !file_exists(folder)) tail.missing_folder = folder;
                     }
                     on_result(std::move(tail));
                   });
}

// The options that select the same processes again.
std::string target_words(const Target& target) {
  if (target.pid) return fmt::format("--pid {}", *target.pid);
  auto words = target.hosts.empty() ? Command{"--local"} : Command{"--hosts", compress_hosts(target.hosts)};
  if (!target.name_pattern.empty()) words.insert(words.end(), {"--name", target.name_pattern});
  for (const auto& [name, value] : target.variables) {
    words.insert(words.end(), {"--env", fmt::format("{}={}", name, value)});
  }
  return shell_command(words);
}

}  // namespace

ResolvedTarget resolve_target(EventLoop& loop, const Target& target, const Settings& settings, const JobPicker& pick) {
  const bool wants_job = target.hosts.empty() && !target.pid && !target.local;
  ResolvedTarget resolved{
      .scheduler =
          wants_job ? find_scheduler(loop, target.cluster, !target.job_id.empty() || !target.cluster.empty()) : nullptr,
      .read_log = [&loop](const auto& paths, auto on_result) { return read_log(loop, paths, std::move(on_result)); }};
  auto& job = resolved.job;
  resolved.transport_for = [&loop, target, settings, scheduler = resolved.scheduler](const ScheduledJob& current) {
    if (!target.hosts.empty() || (scheduler && target.over_ssh)) {
      return make_ssh_transport(loop, settings, scheduler != nullptr);
    }
    return scheduler ? scheduler->transport_for(current, settings) : make_local_transport(loop, settings);
  };
  if (!resolved.scheduler) {
    resolved.scope = {target.pid ? ScopeKind::kTree : ScopeKind::kUser,
                      {},
                      target.pid.value_or(0),
                      target.name_pattern,
                      target.variables};
    job.nodes = target.hosts.empty() ? NodeNames{host_name()} : target.hosts;
    job.info.target = target_words(target);
    job.info.name = !target.title.empty()  ? target.title
                    : target.pid           ? fmt::format("PID {}", *target.pid)
                    : target.hosts.empty() ? "your processes"
                                           : abridged_hosts(target.hosts);
    return resolved;
  }

  job = target.job_id.empty() ? choose_job(*resolved.scheduler, pick) : resolved.scheduler->find(target.job_id);
  if (job.owner && *job.owner != getuid()) {
    throw Failure(fmt::format("job {} belongs to another user (id {}), and only its owner may look inside; {}",
                              job.info.id, *job.owner,
                              getuid() == 0 ? fmt::format("use sudo -u '#{}' jobtop {}", *job.owner, job.info.id)
                                            : "ask them to run jobtop report"));
  }
  if (target.over_ssh) job.info.target = trim(job.info.target + " --launcher ssh");
  resolved.scope = {.kind = ScopeKind::kJob, .scheduler = job.info.scheduler};
  return resolved;
}

void require_running(const JobInfo& job) {
  if (job.is_running()) return;
  if (job.phase == JobPhase::kSuspended) {
    throw Failure(
        fmt::format("{} is suspended, so nothing can start in it; try again when it has been resumed", job.title()));
  }
  if (job.is_alive()) {
    throw Failure(fmt::format("{} is pending{}; `jobtop {}` on a terminal waits for it to start", job.title(),
                              job.reason.empty() ? "" : " (" + job.reason + ")", job.arguments()));
  }
  throw Failure(fmt::format("{} has finished ({}); `jobtop report {}` says how it ended", job.title(), job.state,
                            job.arguments()));
}

}  // namespace jobtop
