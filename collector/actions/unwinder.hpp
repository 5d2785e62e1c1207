// Stacks through ptrace and libdw. A thread stops only while its return addresses are read; names are looked up after.
#pragma once

#include <map>

#include "collector/kernel/kernel.hpp"
#include "common/model/stack.hpp"

struct Dwfl;

namespace jobtop {

class Unwinder {
 public:
  // Sets only `threads` and `problem`.
  ProcessStacks unwind(Pid pid, const std::vector<Pid>& tids);

 private:
  const Frame& frame_at(Dwfl* session, std::uint64_t address);

  Kernel kernel_;
  // By file and offset. Ranks share their code, so only the first pays for reading symbols.
  std::map<std::pair<std::string, std::uint64_t>, Frame> frames_;
};

// C++ and gfortran's names as their authors wrote them, without parameters.
std::string demangle(const std::string& symbol);

// The frames of the main thread in `py-spy dump`'s output, from the outermost in.
std::vector<Frame> parse_python_stack(std::string_view dump);

}  // namespace jobtop
