// Python's own frames, through py-spy.
#pragma once

#include "common/model/stack.hpp"

namespace jobtop {

// The frames of one thread in `py-spy dump`'s output, from the outermost in.
std::vector<Frame> parse_python_stack(std::string_view dump, Pid pid, Pid tid);

struct PythonSamples {
  std::vector<Frame> frames;
  std::uint32_t count = 0;
};
// From `py-spy record --format raw`.
std::vector<PythonSamples> parse_python_samples(std::string_view folded);

// On our PATH, on the process's, or beside its interpreter. Can block.
std::optional<std::string> find_py_spy(Pid pid);
bool is_interpreter_frame(const Frame& frame);

// They replace those of the interpreter that runs them. Nothing changes without py-spy, or in another language.
void splice_python_frames(Pid pid, ThreadStack& stack);

}  // namespace jobtop
