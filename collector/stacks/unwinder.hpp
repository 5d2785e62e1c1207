// From a snapshot to a list of frames.
#pragma once

#include "collector/stacks/snapshot.hpp"

namespace jobtop {

struct Site {
  // 0 for a gap.
  Address address = 0;
  // False if only the function is known.
  bool has_line = true;
  auto operator<=>(const Site&) const = default;
};

// For many samples: from the innermost out, with few trials where tables fail, and not yet named.
std::vector<Site> unwind_quickly(AddressSpace& space, const Snapshot& snapshot, bool has_moved);
std::vector<Frame> name_sites(AddressSpace& space, const std::vector<Site>& sites);

// From the outermost in. A gap frame stands where frames could not be read, or are left out of a deep recursion.
// Memory beyond the snapshot is read from the process; if the thread `has_moved`, each such frame must fit its caller.
std::vector<Frame> unwind(AddressSpace& space, const Snapshot& snapshot, bool has_moved);

}  // namespace jobtop
