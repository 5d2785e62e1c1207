// From a snapshot to a list of frames.
#pragma once

#include "collector/stacks/snapshot.hpp"

namespace jobtop {

// From the outermost in. A gap frame stands where frames could not be read, or are left out of a deep recursion.
// Memory beyond the snapshot is read from the process; if the thread `has_moved`, each such frame must fit its caller.
std::vector<Frame> unwind(AddressSpace& space, const Snapshot& snapshot, bool has_moved);

}  // namespace jobtop
