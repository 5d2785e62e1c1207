#include "viewer/scheduler/target.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <fcntl.h>
#include <algorithm>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"
#include "viewer/transport/shell_transport.hpp"

namespace jobtop {
namespace {

// Through a child, because a file server that hangs must not hang us, and because it has the rights of the job's owner.
// In the child. Writes each log's head and tail, with a NUL after each; or the folder that is missing.
int print_log_ends(const std::vector<std::string>& paths) {
  constexpr off_t kHeadBytes = 32 * kKiB;
  constexpr off_t kTailBytes = 64 * kKiB;
  for (const auto& path : file_exists(paths.back()) ? std::vector<std::string>() : paths) {
    const auto folder = std::filesystem::path(path).parent_path();
    if (file_exists(folder)) continue;
    write_all(STDOUT_FILENO, folder.native());
    return 1;
  }
  for (const auto& path : paths) {
    // Merely opening a FIFO would wake a writer that waits for its reader.
    std::error_code ignored;
    const Descriptor file(std::filesystem::is_regular_file(path, ignored) ? open(path.c_str(), O_RDONLY | O_NONBLOCK)
                                                                          : -1);
    if (!file && &path == &paths.back()) return 2;
    const auto size = std::max<off_t>(0, lseek(file.get(), 0, SEEK_END));
    const bool is_long = size > kHeadBytes + kTailBytes;
    for (const auto& [start, length] : {std::pair<off_t, off_t>(0, is_long ? kHeadBytes : 0),
                                        {is_long ? size - kTailBytes : 0, is_long ? kTailBytes : size}}) {
      std::string text(static_cast<std::size_t>(length), ' ');
      text.resize(static_cast<std::size_t>(std::max<ssize_t>(0, pread(file.get(), text.data(), text.size(), start))));
      std::replace(text.begin(), text.end(), '\0', ' ');
      write_all(STDOUT_FILENO, text + '\0');
    }
  }
  return 0;
}

Subscription read_log(EventLoop& loop, const std::vector<std::string>& paths, std::function<void(LogTail)> on_result) {
  const auto read = [paths](const Command& /*name*/) { return print_log_ends(paths); };
  return run_query(loop, {{"tail", paths.back()}, ChildCleanup::kKill, read}, 5,
                   [paths, on_result = std::move(on_result)](const Captured& answer) {
                     const auto parts = split(answer.output, '\0');
                     if (answer.status != 0 || parts.size() != 2 * paths.size() + 1) {
                       return on_result({std::nullopt, answer.status == 1 ? answer.output : ""});
                     }
                     LogTail tail{std::string(parts[parts.size() - 2])};
                     for (const auto& path : paths) {
                       tail.logs.push_back({path, std::string(parts[2 * tail.logs.size()]),
                                            std::string(parts[2 * tail.logs.size() + 1])});
                     }
                     on_result(std::move(tail));
                   });
}

auto log_reader(EventLoop& loop) {
  return [&loop](const auto& paths, auto on_result) { return read_log(loop, paths, std::move(on_result)); };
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

ResolvedTarget resolve_processes(EventLoop& loop, const Target& target, const Settings& settings) {
  ResolvedTarget resolved{.scope = {target.pid ? ScopeKind::kTree : ScopeKind::kUser,
                                    {},
                                    target.pid.value_or(0),
                                    target.name_pattern,
                                    target.variables},
                          .transport_for =
                              [&loop, settings, is_remote = !target.hosts.empty()](const ScheduledJob& /*job*/) {
                                return is_remote ? make_ssh_transport(loop, settings, false)
                                                 : make_local_transport(loop, settings);
                              },
                          .read_log = log_reader(loop)};
  auto& job = resolved.job;
  job.nodes = target.hosts.empty() ? NodeNames{host_name()} : target.hosts;
  job.info.target = target_words(target);
  job.info.name = !target.title.empty()  ? target.title
                  : target.pid           ? fmt::format("PID {}", *target.pid)
                  : target.hosts.empty() ? "your processes"
                                         : abridged_hosts(target.hosts);
  return resolved;
}

ResolvedTarget resolve_job(EventLoop& loop, std::shared_ptr<Scheduler> scheduler, ScheduledJob job,
                           const Target& target, const Settings& settings) {
  auto& owners = loop_for(loop, job);

  if (target.scheduler != SchedulerKind::kNone) {
    job.info.target = trim(fmt::format("{} --scheduler {}", job.info.target,
                                       kSchedulerWords.at(static_cast<std::size_t>(target.scheduler))));
  }
  if (target.over_ssh) job.info.target = trim(job.info.target + " --launcher ssh");
  const Scope scope{.kind = ScopeKind::kJob, .scheduler = job.info.scheduler};
  return {.scope = scope,
          .job = std::move(job),
          .scheduler = scheduler,
          .transport_for =
              [&owners, settings, scheduler, over_ssh = target.over_ssh](const ScheduledJob& current) {
                return over_ssh ? make_ssh_transport(owners, settings, true)
                                : scheduler->transport_for(current, settings);
              },
          .read_log = log_reader(owners)};
}

}  // namespace

SchedulerChoice scheduler_choice(const Target& target, const Settings& settings) {
  const auto kind =
      target.scheduler != SchedulerKind::kNone || !target.cluster.empty() ? target.scheduler : settings.scheduler;
  return {kind, target.cluster, target.jobs && !target.jobs->ids.empty() ? target.jobs->ids.front() : target.job_id};
}

EventLoop& loop_for(EventLoop& loop, const ScheduledJob& job) {
  if (!job.owner && getuid() == 0 && job.info.scheduler != SchedulerKind::kNone) {
    throw Failure(fmt::format("the scheduler does not say who owns job {}; run jobtop as its owner", job.info.id));
  }
  if (!job.owner || *job.owner == getuid()) return loop;
  if (getuid() == 0) return loop.for_user(*job.owner);
  throw Failure(
      fmt::format("job {} belongs to another user (id {}), and only its owner and root may look inside; ask them to "
                  "run jobtop report",
                  job.info.id, *job.owner));
}

Resolution resolve_target(EventLoop& loop, const Target& target, const Settings& settings) {
  const bool wants_job = target.hosts.empty() && !target.pid && !target.local;
  const bool names_job = !target.job_id.empty() || target.jobs || !target.cluster.empty();
  const auto scheduler = wants_job ? find_scheduler(loop, scheduler_choice(target, settings), names_job) : nullptr;
  if (!scheduler) return resolve_processes(loop, target, settings);
  for (const auto& id : target.jobs ? target.jobs->ids : std::vector{target.job_id}) {
    if (!id.empty() && !scheduler->takes_id(id)) {
      throw UsageError(fmt::format(
          "'{}' is no job id of the scheduler here; write it as its queue shows it, or name another with --scheduler",
          id));
    }
  }
  JobGroup group{.scheduler = scheduler, .resolve = [&loop, scheduler, target, settings](const ScheduledJob& job) {
                   return resolve_job(loop, scheduler, job, target, settings);
                 }};
  auto& jobs = group.found;
  if (target.jobs) {
    group.selection = *target.jobs;
    if (group.selection.ids.empty() && group.selection.user != getuid() && getuid() != 0) {
      throw Failure("only root may look inside other users' jobs; --me shows yours");
    }
  } else if (!target.job_id.empty()) {
    jobs = scheduler->find(target.job_id);
    if (!is_same_job(jobs.front().info.array_id, target.job_id)) return group.resolve(jobs.front());
    loop_for(loop, jobs.front());
    group.selection.ids = {jobs.front().info.array_id};
  } else if (const auto enclosing = scheduler->enclosing_job()) {
    return group.resolve(*enclosing);
  } else {
    jobs = scheduler->own_jobs();
    if (jobs.empty()) {
      throw Failure("you have no job in the queue; name one that has ended, or use --local for this machine");
    }
    if (const auto* only = only_job_of(group)) return group.resolve(*only);
    group.selection.user = getuid();
  }
  return group;
}

const ScheduledJob* only_job_of(const JobGroup& group) {
  const auto& jobs = group.found;
  const auto runs = [](const ScheduledJob& job) { return job.info.is_running(); };
  if (std::count_if(jobs.begin(), jobs.end(), runs) == 1) return &*std::find_if(jobs.begin(), jobs.end(), runs);
  return jobs.size() == 1 ? &jobs.front() : nullptr;
}

void require_running(const JobInfo& job) {
  if (job.is_running()) return;
  if (job.phase == JobPhase::kSuspended) {
    throw Failure(fmt::format("{} is suspended; try again when it has been resumed", job.title()));
  }
  if (job.is_alive() && !job.can_start) throw Failure(fmt::format("{} is {}", job.title(), job.describe_pending()));
  if (job.is_alive()) {
    throw Failure(fmt::format("{} is {}; `jobtop {}` on a terminal waits for it to start", job.title(),
                              job.describe_pending(), job.arguments()));
  }
  throw Failure(fmt::format("{} has finished ({}); `jobtop report {}` says how it ended", job.title(), job.state,
                            job.arguments()));
}

}  // namespace jobtop
