#include "viewer/diagnosis/rejudging.hpp"

#include <utility>

namespace jobtop {

void Rejudging::judge_node(const JobState& moment, const Thresholds& limits, Node& node) {
  const auto& stored = *node.report;
  auto& judged = nodes_[node.name];
  if (std::exchange(judged.sampled_at, stored.state.time) != stored.state.time) {
    // Another collector has started there.
    if (node.sequence < std::exchange(judged.sequence, node.sequence)) judged.rules = {};
    auto report = judged.rules.check(stored.state, node.name, limits, moment.facts());
    // The viewer added what it knew of the time before that collector.
    report.summary.ever_had_processes = stored.summary.ever_had_processes;
    if (stored.summary.process_count == 0) {
      report.summary.empty_for = report.summary.inactive_for = stored.summary.empty_for;
    }
    judged.report = std::make_shared<const NodeReport>(std::move(report));
  }
  node.report = judged.report;
}

void Rejudging::judge(JobState& moment) {
  const auto limits = limits_.with(moment.changed_limits);
  for (auto& node : moment.nodes) {
    if (node.report && node.report->detailed && !node.is_vacated) judge_node(moment, limits, node);
  }
  diagnosis_.judge(moment, limits);
}

}  // namespace jobtop
