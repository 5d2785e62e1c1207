#include "viewer/session/recorder.hpp"

#include <utility>

#include "viewer/session/recording.hpp"

namespace jobtop {

Recorder::Recorder(JobSession& session, Keep keep) : session_(session), keep_(std::move(keep)) {
  session_.before_sample = [this](const Node& node) {
    if (session_.sends_summaries() || !node.report || node.reported_at <= kept_at_) return;
    // The state's clock stands at its last verdict, which some samples have followed.
    auto state = session_.state();
    for (const auto& each : state.nodes) state.time = std::max(state.time, each.reported_at);
    kept_at_ = state.time;
    keep_(state, false);
  };
}

Recorder::~Recorder() {
  session_.before_sample = [](const Node& /*node*/) {};
}

void Recorder::note() {
  const auto& state = session_.state();
  // Whatever a new alarm warns of may kill us next.
  const auto severity = worst_severity(state.findings);
  const bool is_urgent = severity > std::exchange(severity_, severity) || !kept_at_;
  // Otherwise the next sample brings a moment about.
  const auto period = session_.sends_summaries() ? recording_period(state) : 1.5 * state.interval;
  if (is_urgent || session_.has_ended() || state.time - kept_at_.value_or(0) >= period) keep_now(is_urgent);
}

void Recorder::keep_now(bool is_urgent) {
  const auto& state = session_.state();
  if (state.time <= kept_at_) return;
  kept_at_ = state.time;
  keep_(state, is_urgent);
}

}  // namespace jobtop
