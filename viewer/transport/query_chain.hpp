// Commands that run one after the other, each of which may depend on the answers before it.
#pragma once

#include <deque>

#include "viewer/transport/subprocess.hpp"

namespace jobtop {

class QueryChain {
 public:
  using Step = std::function<void(QueryChain&)>;

  // Runs the steps in order, starting from the loop. The last one may let go of the subscription.
  static Subscription start(EventLoop& loop, std::deque<Step> steps);
  // For a step, at most once. The next step waits for `take`.
  void ask(EventLoop& loop, const ChildSpec& spec, Seconds limit, std::function<void(const Captured&)> take);

 private:
  void go_on();

  std::deque<Step> steps_;
  Subscription query_;
};

}  // namespace jobtop
