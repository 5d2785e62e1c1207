// At its pace, the job will reach its time limit before its end.
#include <fmt/format.h>

#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {
namespace {

struct MissedLimit {
  Severity severity = Severity::kInfo;
  bool is_unsettled = false;
  double needed = 0;
  Seconds left = 0;
};

std::optional<MissedLimit> measure_missed_limit(const JobState& state, const Thresholds& /*limits*/) {
  constexpr double kClearMiss = 1.1;
  constexpr double kLeastMiss = 1.03;
  const auto* progress = progress_of(state);
  const auto left = state.job.time_left();
  if (progress == nullptr || !progress->seconds_left || !left || *progress->seconds_left <= kLeastMiss * *left) {
    return std::nullopt;
  }
  const auto need = *progress->seconds_left;
  const bool is_sure = !progress->may_end_early && progress->least_seconds_left > kClearMiss * *left;
  return MissedLimit{is_sure ? Severity::kWarning : Severity::kInfo,
                     !progress->may_end_early && !progress->least_seconds_left && need > kClearMiss * *left, need,
                     *left};
}

Finding describe_missed_limit(const JobState& state, const MissedLimit& figures) {
  const auto& [severity, is_unsettled, need, left] = figures;
  const auto* progress = progress_of(state);
  Finding finding{
      .kind = kTimeLimit.id, .severity = severity, .nodes = all_node_names(state), .is_unsettled = is_unsettled};
  finding.figures = {{"needed_seconds", need}, {"left_seconds", left}};
  finding.summary = fmt::format("at its pace the job needs {}{} more, and has {}",
                                progress->may_end_early ? "up to " : "", spoken_duration(need), spoken_duration(left));
  const auto rate = double{progress->per_second.value_or(0)};
  const auto* sign = progress->unit == "%" ? "%" : "";
  const auto pace = progress->unit == "bytes" ? spoken_bytes(rate) + " a second"
                    : rate >= 100             ? fmt::format("{:.0f} a second", rate)
                    : rate >= 0.1             ? fmt::format("{:.3g}{} a second", rate, sign)
                                              : fmt::format("{:.3g}{} an hour", rate * 3600, sign);
  finding.evidence = fmt::format("{}, by {}; {}{}.", progress->count(), progress->source, pace,
                                 progress->may_end_early        ? ". It may stop before that total"
                                 : progress->least_seconds_left ? ""
                                                                : ", which is not yet seen to be steady");
  if (!progress->may_end_early) finding.need.run_time = state.job.elapsed.value_or(0) + need;
  return finding;
}

}  // namespace

const JobCheck kTimeLimitCheck = job_check_by(measure_missed_limit, describe_missed_limit);

}  // namespace jobtop
