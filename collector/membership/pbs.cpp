// OpenPBS and PBS Professional. A job is known without its server: "123", "123[4]".

#include "collector/membership/membership.hpp"

namespace jobtop {
namespace {

std::string without_server(std::string_view id) { return std::string(id.substr(0, id.find('.'))); }

class PbsMembership : public Membership {
 public:
  Traits traits() const override {
    return {.kind = SchedulerKind::kPbs, .job_variable = "PBS_JOBID", .memory_setting = "the hook pbs_cgroups"};
  }

  // The open hook has PREFIX.service/jobid/ID. Under other layouts the job is told by its processes' variables.
  std::optional<JobPlace> place_of(std::string_view cgroup_file) const override {
    return find_place(cgroup_file, [](std::string_view name, std::string_view parent) -> std::optional<std::string> {
      if (parent == "jobid") return without_server(name);
      const bool is_a_jobs = (parent.starts_with("pbs") && parent.ends_with(".slice") && name.ends_with(".slice")) ||
                             (parent == "jobs" && name.find_first_of("0123456789") == 0);
      return is_a_jobs ? std::optional("") : std::nullopt;
    });
  }

  JobStep step_in(std::string_view environment) const override {
    const auto task = variable_in(environment, "PBS_TASKNUM");
    const bool is_script = task == "1" || task.empty();
    const bool is_interactive = variable_in(environment, "PBS_ENVIRONMENT") == "PBS_INTERACTIVE";
    return {without_server(variable_in(environment, "PBS_JOBID")), !is_script       ? "task"
                                                                   : is_interactive ? "interactive"
                                                                                    : "batch"};
  }
};

}  // namespace

const Membership& pbs_membership() {
  static const PbsMembership membership;
  return membership;
}

}  // namespace jobtop
