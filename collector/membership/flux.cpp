// Flux. A job is known by its number in decimal. A batch job runs a Flux of its own, whose jobs are its steps.

#include "collector/membership/membership.hpp"
#include "common/base/flux_id.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

std::string in_decimal(std::string_view id) {
  const auto number = parse_flux_id(id);
  return number ? std::to_string(*number) : "";
}

class FluxMembership : public Membership {
 public:
  Traits traits() const override {
    return {.kind = SchedulerKind::kFlux,
            .job_variable = "FLUX_JOB_ID",
            .local_task_variable = "FLUX_TASK_LOCAL_ID",
            .shepherd = "flux-shell",
            .memory_setting = "the exec service sdexec",
            .shepherd_has_the_cpus = true};
  }

  // systemd's unit "shell-RANK-ID.service", with "imp-" in front where the job is another user's than Flux's.
  std::optional<JobPlace> place_of(std::string_view cgroup_file) const override {
    return find_place(cgroup_file,
                      [](std::string_view name, std::string_view /*parent*/) -> std::optional<std::string> {
                        const auto parts = words(name, "-.");
                        if (parts.size() < 4 || parts.back() != "service" || parts[parts.size() - 4] != "shell") {
                          return std::nullopt;
                        }
                        return in_decimal(parts[parts.size() - 2]);
                      });
  }

  // The outermost job, which is the one that the site's Flux knows.
  JobStep step_in(std::string_view environment) const override {
    const auto own = variable_in(environment, "FLUX_JOB_ID");
    const auto enclosing = variable_in(environment, "FLUX_ENCLOSING_ID");
    const auto path = words(variable_in(environment, "FLUX_JOB_ID_PATH"), "/");
    return {in_decimal(!path.empty()        ? path.front()
                       : !enclosing.empty() ? enclosing
                                            : own),
            std::string(own.empty() ? "batch" : own)};
  }

  // "flux-shell NUMBER"
  std::optional<JobStep> step_of_shepherd(std::string_view command_line) const override {
    const auto parts = words(command_line, std::string_view("\0", 1));
    return parts.size() < 2 ? std::nullopt : std::optional(JobStep{in_decimal(parts.back()), "extern"});
  }
};

}  // namespace

const Membership& flux_membership() {
  static const FluxMembership membership;
  return membership;
}

}  // namespace jobtop
