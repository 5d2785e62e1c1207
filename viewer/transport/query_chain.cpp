#include "viewer/transport/query_chain.hpp"

namespace jobtop {

Subscription QueryChain::start(EventLoop& loop, std::deque<Step> steps) {
  auto chain = std::make_shared<QueryChain>();
  chain->steps_ = std::move(steps);
  chain->query_ = loop.after(0, [&held = *chain] { held.go_on(); });
  return chain;
}

void QueryChain::ask(EventLoop& loop, const ChildSpec& spec, Seconds limit, std::function<void(const Captured&)> take) {
  query_ = run_query(loop, spec, limit, [this, take = std::move(take)](const Captured& answer) {
    take(answer);
    go_on();
  });
}

void QueryChain::go_on() {
  // Its handler is what runs now.
  const auto finished = std::exchange(query_, nullptr);
  for (bool is_last = steps_.empty(); !is_last && !query_;) {
    const auto step = std::move(steps_.front());
    steps_.pop_front();
    is_last = steps_.empty();
    step(*this);
  }
}

}  // namespace jobtop
