// Which frame of a stack is the user's own, and which library call it is inside.
#pragma once

#include <string>
#include <vector>

#include "common/model/stack.hpp"

namespace jobtop {

struct CodePlace {
  // Empty if the stack has no function that could be the user's.
  std::string function;
  // "train.py:21", or only the file; empty if that is unknown.
  std::string location;
  // Empty while it runs its own code.
  std::string inside;

  auto operator<=>(const CodePlace&) const = default;
};

// All of these take frames from the outermost in.
bool has_script_frames(const std::vector<Frame>& frames);

// The number of frames if none can be the user's.
std::size_t own_frame(const std::vector<Frame>& frames);

CodePlace place_of(const std::vector<Frame>& frames);

// Of a stack with an interpreter's frames: the user's own, and the calls that the innermost of them is inside.
std::vector<Frame> fold_script_frames(const std::vector<Frame>& frames);

// "in train_step at train.py:21, inside backward"; "at train.py:30" outside any function.
std::string describe(const CodePlace& place);

}  // namespace jobtop
