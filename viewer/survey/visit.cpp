#include "viewer/survey/visit.hpp"

#include <algorithm>
#include <utility>

namespace jobtop {
namespace {

// By more than a collector's own start, though perhaps too little for the rules as yet.
bool memory_has_risen(const Node& node) {
  constexpr Bytes kNoise = 1500 * kKiB;
  const auto first = node.demand.first_bytes;
  return node.is_live() && first && node.report->state.memory.used_bytes > *first + kNoise;
}

// Memory that climbs, or a rank that has fallen quiet, becomes a warning only when it has been seen to last.
bool may_become_a_warning(const JobState& state) {
  return worst_severity(state.findings) <= Severity::kInfo &&
         (has_kind(state.findings, kOddRank) || std::any_of(state.nodes.begin(), state.nodes.end(), memory_has_risen));
}

}  // namespace

Settings settings_for_look(Settings settings, Seconds duration, const ScheduledJob& job) {
  // What one launcher can carry.
  constexpr double kMostSamplesInSecond = 5000;
  const auto shortest = std::max(duration / 6, static_cast<double>(job.nodes.size()) / kMostSamplesInSecond);
  settings.interval = std::min(settings.interval, shortest);
  return settings;
}

Visit::Visit(Clock& clock, const ResolvedTarget& target, const Settings& settings, Seconds duration, SessionMode mode)
    : clock_(clock),
      duration_(duration),
      usual_interval_(settings.interval),
      longest_duration_(std::max<Seconds>(duration, settings.longest_look)),
      session_(clock, target, settings_for_look(settings, duration, target.job), std::move(mode)) {
  session_.on_sample = [this](const Node& node) { averager_.note(node); };
}

bool Visit::has_verdict() {
  const auto& state = session_.state();
  if (!state.job.is_alive()) return session_.has_ended();
  if (has_verdict_ || !session_.is_settled()) return has_verdict_;
  const auto watched = clock_.now() - *(settled_at_ = settled_at_.value_or(clock_.now()));
  // Its nodes have been told to end, and the scheduler will say why.
  const bool is_ending =
      std::any_of(state.nodes.begin(), state.nodes.end(), [](auto& node) { return node.status == NodeStatus::kEnded; });
  has_verdict_ = watched >= (is_ending || may_become_a_warning(state) ? longest_duration_ : duration_);
  if (has_verdict_) session_.set_interval(usual_interval_);
  return has_verdict_;
}

JobState Visit::take_state() { return std::exchange(averager_, {}).apply_to(session_.state()); }

}  // namespace jobtop
