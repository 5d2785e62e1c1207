// LSF, by its manual. A job is "123", and an array's element "123[4]".

#include <fmt/format.h>

#include "collector/membership/membership.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

class LsfMembership : public Membership {
 public:
  Traits traits() const override {
    return {.kind = SchedulerKind::kLsf, .job_variable = "LSB_JOBID", .memory_setting = "LSF_LINUX_CGROUP_ACCT=Y"};
  }

  // lsf/CLUSTER/job.*. The manual does not say what follows, so the job is told by its processes' variables.
  std::optional<JobPlace> place_of(std::string_view cgroup_file) const override {
    if (!contains(cgroup_file, "/lsf/")) return std::nullopt;
    return find_place(cgroup_file, [](std::string_view name, std::string_view /*parent*/) {
      return name.starts_with("job.") ? std::optional<std::string>("") : std::nullopt;
    });
  }

  JobStep step_in(std::string_view environment) const override {
    const auto job = variable_in(environment, "LSB_JOBID");
    const auto index = variable_in(environment, "LSB_JOBINDEX");
    return {job.empty() || is_one_of(index, {"", "0"}) ? std::string(job) : fmt::format("{}[{}]", job, index),
            !variable_in(environment, "LSF_PM_TASKID").empty()   ? "task"
            : variable_in(environment, "LSB_INTERACTIVE") == "Y" ? "interactive"
                                                                 : "batch"};
  }
};

}  // namespace

const Membership& lsf_membership() {
  static const LsfMembership membership;
  return membership;
}

}  // namespace jobtop
