// The list of schedulers.
#include "collector/membership/membership.hpp"

#include <algorithm>
#include <array>

#include "common/system/files.hpp"

namespace jobtop {

const Membership& slurm_membership();

std::span<const Membership* const> all_memberships() {
  static const std::array all{&slurm_membership()};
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
