#include "common/model/stack.hpp"

#include <fmt/format.h>

namespace jobtop {

std::string name_of(const Frame& frame) {
  return frame.function.empty() ? fmt::format("{}+{:#x}", frame.module, frame.offset) : frame.function;
}

std::string describe(const Frame& frame) {
  return frame.file.empty() ? name_of(frame) : fmt::format("{} at {}:{}", name_of(frame), frame.file, frame.line);
}

}  // namespace jobtop
