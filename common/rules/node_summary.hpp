// What the viewer needs of a node, in a size that does not grow with the node's.
#pragma once

#include "common/rules/rule.hpp"

namespace jobtop {

NodeSummary summarise(const NodeState& node, const NodeState& recent, const NodeHistory& history,
                      const Thresholds& limits);

// What is sent for a node that nobody is looking at: no CPUs, and only the outlying processes.
NodeReport abridge(const NodeReport& report);

}  // namespace jobtop
