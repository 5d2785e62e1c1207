// A scheduler as a node sees it: which job and step a process is in, and what the job was granted.
#pragma once

#include <functional>
#include <span>

#include "collector/kernel/cgroup_paths.hpp"
#include "common/base/id_set.hpp"
#include "common/model/node.hpp"
#include "common/model/scheduler.hpp"

namespace jobtop {

struct JobStep {
  // As in Scope::job_ids; empty if it is not told.
  std::string job;
  // "0", "batch"; empty for a process directly in the job's cgroup.
  std::string step;
};

struct JobPlace : JobStep {
  // The name of the job's cgroup.
  std::string job_directory;
  // The number in the name of its task's cgroup.
  std::optional<Rank> task;
};

// An `environment` is the text of /proc/PID/environ.
class Membership {
 public:
  struct Traits {
    SchedulerKind kind = SchedulerKind::kNone;
    // The names of variables in a job.
    const char* job_variable = "";
    const char* node_variable = "";
    const char* cpu_count_variable = "";
    const char* local_task_variable = "";
    const char* end_time_variable = "";
    // The process from which all of a step's processes descend.
    std::string_view shepherd;
    // What a site must set for jobs to have a memory cgroup.
    std::string_view memory_setting;
    // Whether a process's variables tell its step; if not, all of a job is one step.
    bool has_steps_in_variables = true;
    // Whether the shepherd is bound to the CPUs that the job was granted.
    bool shepherd_has_the_cpus = false;
    // Whether each job's processes get an extra group id, which survives a cleared environment.
    bool tracks_by_group = false;
  };

  virtual ~Membership() = default;
  virtual Traits traits() const = 0;
  // From the text of /proc/PID/cgroup.
  virtual std::optional<JobPlace> place_of(std::string_view cgroup_file) const = 0;
  virtual JobStep step_in(std::string_view environment) const = 0;

  // The defaults below are those of a scheduler without steps.
  virtual Cgroup step_group(const Cgroup& job, std::string_view /*step*/) const { return job; }
  // The one that has the step's memory limit.
  virtual Cgroup limited_group(const Cgroup& job, std::string_view /*step*/) const { return job; }
  virtual std::optional<JobStep> step_of_shepherd(std::string_view /*command_line*/) const { return std::nullopt; }
  // Its number, if the scheduler's own launcher started it.
  virtual std::optional<Rank> task_in(std::string_view /*environment*/) const { return std::nullopt; }
  // Whether this process runs on the first node of a job.
  virtual bool is_first_node() const { return false; }
  // Whether that is the scheduler's launcher, and has not been given the step that it has asked for.
  virtual bool waits_for_step(const NodeState&, const ProcessState&) const { return false; }
  // How the job of that process has asked for its memory, and how much for each, where that is not for the node.
  virtual std::optional<std::pair<CountedBy, Bytes>> memory_unit_of(const Program& /*program*/) const {
    return std::nullopt;
  }
  // In the order of their bus ids.
  virtual IdSet gpus_in(std::string_view /*environment*/) const { return {}; }
  // What may leave the node of a variable that affects placement; nothing for any other.
  virtual std::optional<std::string_view> placement_value(std::string_view /*name*/, std::string_view /*value*/,
                                                          std::string_view /*environment*/) const {
    return std::nullopt;
  }

 protected:
  // The first cgroup for whose name and whose parent's name `job_of` gives a job's id.
  static std::optional<JobPlace> find_place(
      std::string_view cgroup_file,
      const std::function<std::optional<std::string>(std::string_view, std::string_view)>& job_of);
  // Empty if it is not set.
  static std::string_view variable_in(std::string_view environment, std::string_view name);
};

std::span<const Membership* const> all_memberships();
// Each gives null if there is none.
const Membership* membership_of(SchedulerKind kind);
// The scheduler in whose job this process runs.
const Membership* own_membership();

// The name by which that scheduler knows this node, else the host's.
std::string own_node_name();

}  // namespace jobtop
