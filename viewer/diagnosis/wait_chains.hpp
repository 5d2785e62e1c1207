// Who waits for whom, on a node and across nodes, followed to the root or the cycle.
#pragma once

#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {

struct WaitLink {
  const Node* node = nullptr;
  const ProcessState* process = nullptr;
  auto operator<=>(const WaitLink&) const = default;
};

struct WaitChain {
  // From the one whose wait says most, each waiting for the next. Only the last may have no blocker.
  std::vector<WaitLink> links;
  // The last waits for one of them.
  bool is_cycle = false;
  // All whose wait leads here, apart from shells and launchers.
  std::vector<WaitLink> waiters;

  const ProcessState& first() const { return *links.front().process; }
  BlockerKind kind() const { return first().blocker.value_or(Blocker()).kind; }
};

// Of the chains that are `wanted`, the one that says most. Nothing if none says anything.
std::optional<WaitChain> find_wait_chain(const JobState& state, const std::function<bool(const WaitChain&)>& wanted);

// "seq (PID 88) has waited 3 h for room in a full pipe; python3 (PID 87) holds the other end, and ..."
std::string describe(const WaitChain& chain, bool names_nodes);
// A master waits for results while its workers wait for tasks, as after a worker's death.
bool is_idle_pool(const WaitChain& chain);
// Sets the cause, and the remedy where there is a better one than looking at the stacks.
void explain_wait(const JobState& state, const WaitChain& chain, Finding& finding);
}  // namespace jobtop
