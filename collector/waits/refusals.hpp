// Processes that keep trying to connect. Their sockets live too briefly to be seen, but the node counts failed
// attempts, and a process that wakes whenever that count rises, and only then, is the one.
#pragma once

#include <map>

#include "collector/kernel/kernel.hpp"
#include "common/model/node.hpp"

namespace jobtop {

// From /proc/net/snmp.
std::optional<std::uint64_t> parse_failed_connects(std::string_view snmp);

class RefusalMeter {
 public:
  // Marks the blockers of those that wait on a timer. `woken` have run in this interval.
  void measure(Kernel& kernel, NodeState& node, const std::vector<Pid>& woken);

 private:
  // Of the samples in which it woke.
  struct Wakes {
    int with_failure = 0;
    int without = 0;
  };
  std::optional<std::uint64_t> failures_;
  std::map<ProcessId, Wakes> wakes_;
};

}  // namespace jobtop
