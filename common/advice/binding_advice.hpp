// Why processes are confined as they are, and how to start them next time, in their launcher's words.
#pragma once

#include <string>

#include "common/model/busy_threads.hpp"

namespace jobtop {

struct Advice {
  // Empty if it is not known.
  std::string cause;
  std::string remedy;
};

Advice explain_binding(const NodeState& node, const BusyThreads& threads);
// How to give each process of `threads` whole cores of its own.
std::string binding_remedy(const NodeState& node, const BusyThreads& threads);
// The variable that numbers the ranks of a node; empty if the launcher has none that we know.
std::string_view local_rank_variable(RankSource source);

}  // namespace jobtop
