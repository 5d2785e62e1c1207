// A job of any size, speaking the real wire protocol as srun --label would carry it. Its second node has a pile-up, and
// its third a rank that leaks. The real rules judge those two and one healthy node; all other nodes copy the healthy
// one.
#pragma once

#include <array>

#include "common/rules/engine.hpp"
#include "common/wire/frames.hpp"
#include "viewer/session/tracker.hpp"

namespace jobtop {

// What srun --label makes of a task's output.
std::string label_as_srun(std::uint32_t task, std::string_view text);

class Simulator {
 public:
  // From 16 ranks up, a node has two sockets and two hyperthreads for each rank.
  Simulator(std::uint32_t nodes, std::uint32_t ranks_on_node);

  void advance(Seconds interval);
  std::string frames_of(std::uint32_t node, const Configure& configuration) const;

  // A node's answer. Most ranks compute at one of a few places, and the rest wait in MPI.
  std::string frames_of(std::uint32_t node, const StacksRequest& request);
  std::string frames_of(std::uint32_t node, const ProfileRequest& request) const;

  std::vector<std::string> node_names() const;
  Tracker make_tracker() const;
  // One interval: every node's frames go through the real decoder into `tracker`.
  void feed(Tracker& tracker, const Configure& configuration);

 private:
  struct Pattern {
    NodeRules rules;
    NodeReport detailed;
    NodeReport abridged;
  };
  NodeState sample_of(std::uint32_t pattern, Seconds interval) const;

  std::uint32_t nodes_;
  std::uint32_t ranks_on_node_;
  Thresholds limits_;
  std::array<Pattern, 3> patterns_;
  // By request and by the node that others copy.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<ProcessStacks>> stacks_;
  Seconds time_ = 0;
  std::uint32_t sequence_ = 0;
};

}  // namespace jobtop
