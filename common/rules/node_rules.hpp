// Runs a node's rules over its samples.
#pragma once

#include "common/model/average.hpp"
#include "common/rules/rule.hpp"

namespace jobtop {

class NodeRules {
 public:
  // `sample` must have rates, that is, an interval above 0.
  NodeReport check(NodeState sample, const std::string& node_name, const Thresholds& limits, const JobFacts& facts);

 private:
  Average recent_{Departed::kKeep};
  NodeHistory history_;
  Findings standing_;
};

// What is sent for a node that nobody is looking at: no CPUs, and only the outlying processes.
NodeReport abridge(const NodeReport& report);

}  // namespace jobtop
