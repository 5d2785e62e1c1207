// Grid Engine. A job is "123", and an array's task "123.4".

#include <fmt/format.h>

#include "collector/membership/membership.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

class GridEngineMembership : public Membership {
 public:
  Traits traits() const override {
    return {.kind = SchedulerKind::kGridEngine,
            .job_variable = "SGE_TASK_ID",
            .memory_setting = "cgroups_params, where its Grid Engine has them",
            .tracks_by_group = true};
  }

  // Each fork names its parent group differently, and the job's "123.1" does not tell a task from a plain job.
  std::optional<JobPlace> place_of(std::string_view cgroup_file) const override {
    return find_place(cgroup_file, [](std::string_view name, std::string_view parent) -> std::optional<std::string> {
      const auto numbers = split(name, '.');
      const bool is_a_jobs = is_one_of(lower_case(parent), {"sge", "uge", "age"}) && numbers.size() == 2 &&
                             parse_number<std::uint32_t>(numbers[0]) && parse_number<std::uint32_t>(numbers[1]);
      return is_a_jobs ? std::optional("") : std::nullopt;
    });
  }

  JobStep step_in(std::string_view environment) const override {
    const auto job = variable_in(environment, "JOB_ID");
    // "undefined" outside an array. Other programs have a JOB_ID too.
    const auto task = variable_in(environment, "SGE_TASK_ID");
    if (job.empty() || task.empty()) return {};
    const auto name = variable_in(environment, "JOB_NAME");
    return {parse_number<std::uint32_t>(task) ? fmt::format("{}.{}", job, task) : std::string(job),
            variable_in(environment, "REQUEST") == "petask"         ? "task"
            : is_one_of(name, {"QLOGIN", "QRLOGIN", "INTERACTIVE"}) ? "interactive"
                                                                    : "batch"};
  }
};

}  // namespace

const Membership& grid_engine_membership() {
  static const GridEngineMembership membership;
  return membership;
}

}  // namespace jobtop
