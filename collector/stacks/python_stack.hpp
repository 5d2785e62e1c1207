// Python's own frames, through py-spy.
#pragma once

#include "common/model/stack.hpp"

namespace jobtop {

// The frames of the main thread in `py-spy dump`'s output, from the outermost in.
std::vector<Frame> parse_python_stack(std::string_view dump);

// They replace those of the interpreter that runs them. Nothing changes without py-spy, or in another language.
void splice_python_frames(Pid pid, std::vector<Frame>& frames);

}  // namespace jobtop
