// From a snapshot to a list of frames.
#pragma once

#include "collector/stacks/snapshot.hpp"

namespace jobtop {

struct Site {
  // 0 for a gap, or for a frame of a script.
  Address address = 0;
  // False if only the function is known.
  bool has_line = true;
  // A ScriptFrameId of the process's interpreter.
  std::uint32_t script = 0;

  bool is_gap() const { return address == 0 && script == 0; }
  auto operator<=>(const Site&) const = default;
};

// For many samples: from the innermost out, with few trials where tables fail, and not yet named.
std::vector<Site> unwind_quickly(AddressSpace& space, const Snapshot& snapshot, bool has_moved);
// The compiled code that a script has called.
struct NativeTop {
  // From the innermost out, without the interpreter's own functions.
  std::vector<Site> sites;
  // As they were in the function that runs the script; all unknown if that was not reached.
  Registers in_evaluator;
};

// The process must have an interpreter.
NativeTop unwind_to_evaluator(AddressSpace& space, const Snapshot& snapshot, bool has_moved);

std::vector<Frame> name_sites(AddressSpace& space, const std::vector<Site>& sites);

// From the outermost in. A gap frame stands where frames could not be read, or are left out of a deep recursion.
// Memory beyond the snapshot is read from the process; if the thread `has_moved`, each such frame must fit its caller.
std::vector<Frame> unwind(AddressSpace& space, const Snapshot& snapshot, bool has_moved);

}  // namespace jobtop
