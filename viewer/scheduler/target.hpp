// From what the user typed to what is watched, and how it is reached.
#pragma once

#include "common/model/scope.hpp"
#include "viewer/scheduler/scheduler.hpp"

namespace jobtop {

// At most one of the first four is set.
struct Target {
  std::string job_id;
  NodeNames hosts;
  std::optional<Pid> pid;
  bool local = false;
  // What to call a process tree, instead of by its PID.
  std::string title;
  std::string cluster;
  bool over_ssh = false;
  std::string name_pattern;
  std::vector<Variable> variables;
};

// The end of a job's log.
struct LogTail {
  std::optional<std::string> text;
  // Empty if the folders of stdout and stderr exist.
  std::string missing_folder;
};

struct ResolvedTarget {
  Scope scope;
  // Without a scheduler, only its info and nodes are set.
  ScheduledJob job;
  // Null without one.
  std::shared_ptr<Scheduler> scheduler;
  std::function<std::shared_ptr<Transport>(const ScheduledJob&)> transport_for;
  // Reads the last of the paths.
  std::function<Subscription(const std::vector<std::string>& paths, std::function<void(LogTail)>)> read_log;
};

// The loop whose children may touch the job: for root, they run as its owner. Throws Failure if it is not ours to see.
EventLoop& loop_for(EventLoop& loop, const ScheduledJob& job);

// Throws Failure if it is not ours to see.
ResolvedTarget resolve_job(EventLoop& loop, std::shared_ptr<Scheduler> scheduler, ScheduledJob job,
                           const Target& target, const Settings& settings);

// Chooses among the user's jobs, or throws.
using JobPicker = std::function<std::size_t(const std::vector<JobInfo>&)>;

// A job in any state is found. Throws Failure if nothing is known of it, or it is not the user's.
ResolvedTarget resolve_target(EventLoop& loop, const Target& target, const Settings& settings, const JobPicker& pick);

// Throws Failure unless it runs now.
void require_running(const JobInfo& job);

}  // namespace jobtop
