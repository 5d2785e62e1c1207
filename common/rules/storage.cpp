#include "common/rules/storage.hpp"

#include <fmt/format.h>

namespace jobtop {

std::string describe_storage(const NodeState& node, std::string_view path) {
  const auto* system = node.file_system_of(path);
  if (system == nullptr) return "";
  const auto latency = system->latency_microseconds;
  return fmt::format(" The file system is {} ({}){}{}.", system->mount_point, system->type,
                     system->lost_targets > 0 ? fmt::format(", and the node has lost its connection to {}",
                                                            counted(system->lost_targets, "target"))
                                              : "",
                     latency ? fmt::format(", whose servers take {:.1f} ms a request", *latency / 1000) : "");
}

std::string advise_local_scratch(const NodeState& node, std::string_view path) {
  const auto* system = node.file_system_of(path);
  if (system == nullptr || !system->is_remote() || node.local_scratch.empty()) return "";
  return fmt::format(" Or work in {}, the node's own disk, and copy the results back at the end.", node.local_scratch);
}

}  // namespace jobtop
