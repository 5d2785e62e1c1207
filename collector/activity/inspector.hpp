// The closer look at a process, which names what its counters and samples only point to.
#pragma once

#include "collector/activity/code_map.hpp"

namespace jobtop {

// Where a process was last seen.
struct Sites {
  struct Call {
    Address address = 0;
    std::optional<std::uint64_t> first_argument;
  };
  std::vector<Address> computing;
  // Its own, and not a runtime's.
  std::vector<Call> calls;
};

// Can block.
Inspection inspect(Kernel& kernel, const ProcessState& process, const Sites& sites);

// Whether a process that starts MPI has been left no way to find other ranks. `environment` is as in /proc.
bool lacks_peers(MpiLibrary library, const std::vector<Mapping>& mappings, std::string_view environment);
}  // namespace jobtop
