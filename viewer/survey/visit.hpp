// One look at one job among many.
#pragma once

#include "viewer/report/report_data.hpp"
#include "viewer/session/job_session.hpp"

namespace jobtop {

class Visit {
 public:
  // It lasts `duration` after the nodes have answered.
  Visit(Clock& clock, const ResolvedTarget& target, const Settings& settings, Seconds duration, SessionMode mode);

  // To be called often. Whether it has seen enough for a verdict; from then on it samples at the usual interval.
  bool has_verdict();
  // With the rates averaged since the last call.
  JobState take_state();
  JobSession& session() { return session_; }

 private:
  Clock& clock_;
  Seconds duration_;
  Seconds usual_interval_;
  // For a finding that takes time to be sure of.
  Seconds longest_duration_;
  std::optional<Seconds> settled_at_;
  bool has_verdict_ = false;
  Averager averager_;
  JobSession session_;
};

// For a look of that length, which takes at least six samples unless the job is very large.
Settings settings_for_look(Settings settings, Seconds duration, const ScheduledJob& job);

// Whether some seconds more of watching would raise a warning, or rule one out.
bool has_suspicion(const JobState& state);

}  // namespace jobtop
