// The list of schedulers.
#include "collector/membership/membership.hpp"

#include <algorithm>
#include <array>

#include "collector/kernel/proc_files.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"

namespace jobtop {

const Membership& slurm_membership();
const Membership& flux_membership();
const Membership& pbs_membership();
const Membership& grid_engine_membership();
const Membership& lsf_membership();

std::optional<JobPlace> Membership::find_place(
    std::string_view cgroup_file,
    const std::function<std::optional<std::string>(std::string_view, std::string_view)>& job_of) {
  for (const auto& entry : cgroup_lines(cgroup_file)) {
    const auto names = words(entry.path, "/");
    for (std::size_t index = 1; index < names.size(); ++index) {
      if (auto job = job_of(names[index], names[index - 1])) return JobPlace{{*job, ""}, std::string(names[index])};
    }
  }
  return std::nullopt;
}

std::string_view Membership::variable_in(std::string_view environment, std::string_view name) {
  return environment_lookup(environment, name).value_or("");
}

std::span<const Membership* const> all_memberships() {
  static const std::array all{&slurm_membership(), &flux_membership(), &pbs_membership(), &grid_engine_membership(),
                              &lsf_membership()};
  return all;
}

const Membership* membership_of(SchedulerKind kind) {
  const auto all = all_memberships();
  const auto found = std::find_if(all.begin(), all.end(), [&](auto* entry) { return entry->traits().kind == kind; });
  return found == all.end() ? nullptr : *found;
}

const Membership* own_membership() {
  const auto all = all_memberships();
  const auto found = std::find_if(all.begin(), all.end(),
                                  [](auto* entry) { return !environment_value(entry->traits().job_variable).empty(); });
  return found == all.end() ? nullptr : *found;
}

std::string own_node_name() {
  const auto* membership = own_membership();
  const auto name = membership != nullptr ? environment_value(membership->traits().node_variable) : "";
  return name.empty() ? host_name() : name;
}

}  // namespace jobtop
