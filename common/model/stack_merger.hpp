// Keeps one copy of the stacks that many processes have, on a node and across nodes.
#pragma once

#include <map>

#include "common/model/stack.hpp"

namespace jobtop {

bool is_mpi_call(const Frame& frame);
// Of a library that an application calls into, and whose insides are of no interest.
bool is_runtime(const Frame& frame);
// Without what lies inside MPI and other runtimes, which differs from one moment to the next.
std::vector<Frame> fold_frames(std::vector<Frame> frames);
// Equal for stacks that count as the same. A call site tells two calls of one function apart; the innermost line merely
// changes as it runs.
std::vector<std::string> path_of(const std::vector<Frame>& frames);

class StackMerger {
 public:
  explicit StackMerger(bool folds) : folds_(folds) {}
  // With its twins. If an earlier one has the same stacks, all become twins of that.
  void add(ProcessStacks process);
  std::vector<ProcessStacks>& merged() { return merged_; }

 private:
  bool folds_;
  std::vector<ProcessStacks> merged_;
  std::map<std::vector<std::string>, std::size_t> places_;
};

}  // namespace jobtop
