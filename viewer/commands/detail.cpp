#include "viewer/commands/detail.hpp"

#include <algorithm>
#include <span>

namespace jobtop {

void await_detail(EventLoop& loop, JobSession& session, const NodeNames& nodes) {
  constexpr Seconds kAnswerTime = 5;
  session.focus(nodes, std::nullopt);
  const std::set wanted(nodes.begin(), nodes.end());
  const auto is_awaited = [&](const Node& node) {
    return node.is_live() && !node.is_vacated && !node.report->detailed && wanted.contains(node.name);
  };
  const auto& state = session.state();
  const auto deadline = loop.now() + state.interval + kAnswerTime;
  while (std::any_of(state.nodes.begin(), state.nodes.end(), is_awaited) && loop.now() < deadline) {
    loop.run_until([] { return false; }, 0.05);
    loop.check_stop();
  }
}

void walk_in_detail(EventLoop& loop, JobSession& session, const std::function<void(const std::vector<Node>&)>& take) {
  constexpr std::size_t kMostAtOnce = 256;
  const auto& all = session.state().nodes;
  const auto batch_from = [&](std::size_t first) {
    const auto rest = std::span(all).subspan(std::min(first, all.size()));
    return rest.first(std::min(kMostAtOnce, rest.size()));
  };
  for (std::size_t first = 0; first < all.size(); first += kMostAtOnce) {
    NodeNames names;
    for (const auto& node : batch_from(first)) names.push_back(node.name);
    await_detail(loop, session, names);
    const std::vector batch(batch_from(first).begin(), batch_from(first).end());
    session.focus({}, std::nullopt);
    session.drop_detail();
    take(batch);
  }
}

NodeNames nodes_with_findings(const JobState& state, std::size_t most,
                              const std::function<bool(FindingKind)>& is_wanted) {
  NodeNames nodes;
  for (const auto& finding : state.findings) {
    for (const auto& node : !is_wanted || is_wanted(finding.kind) ? finding.nodes : NodeNames()) {
      if (nodes.size() < most && std::count(nodes.begin(), nodes.end(), node) == 0) nodes.push_back(node);
    }
  }
  return nodes;
}

}  // namespace jobtop
