// From what the user typed to what is watched, and how it is reached.
#pragma once

#include "common/model/scope.hpp"
#include "viewer/transport/transport.hpp"

namespace jobtop {

// At most one of the first four is set.
struct Target {
  std::string job_id;
  std::vector<std::string> hosts;
  std::optional<Pid> pid;
  bool local = false;
  // What to call a process tree, instead of by its PID.
  std::string title;
  bool over_ssh = false;
  std::string name_pattern;
  std::vector<Variable> variables;
};

struct ResolvedTarget {
  Scope scope;
  Route route;
  JobInfo info;
  std::optional<SlurmJob> job;
};

// Chooses among the user's jobs, or throws.
using JobPicker = std::function<std::size_t(const std::vector<JobInfo>&)>;

// A job in any state is found. Throws Failure if nothing is known of it, or it is not the user's.
ResolvedTarget resolve_target(EventLoop& loop, const Target& target, const Settings& settings, const JobPicker& pick);
ResolvedTarget target_of(SlurmJob job, Launcher launcher, const Settings& settings);

// Throws Failure unless it runs now.
void require_running(const ResolvedTarget& subject);

}  // namespace jobtop
