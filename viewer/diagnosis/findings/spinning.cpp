// All ranks keep their CPUs busy, and nothing else about them changes.

#include <fmt/format.h>
#include <algorithm>

#include "viewer/diagnosis/findings/stalls.hpp"

namespace jobtop {
namespace {

std::optional<Seconds> measure_spinning(const JobState& state, const Thresholds& limits) {
  Seconds duration = kEndless;
  std::size_t ranks = 0;
  for (const auto& node : state.nodes) {
    const auto& summary = node.report->summary;
    if (!summary.groups.empty()) duration = std::min(duration, summary.spinning_for);
    for (const auto& group : summary.groups) ranks += group.ranks.size();
  }
  return ranks > 1 && duration >= limits[kSpinSeconds] ? std::optional(duration) : std::nullopt;
}

Finding describe_spinning(const JobState& state, Seconds duration) {
  auto finding = stall_of_job(state);
  finding.figures = {{"spinning_seconds", duration}};
  finding.summary =
      fmt::format("all ranks have spun for {} with no I/O and no change in memory", spoken_duration(duration));
  finding.evidence = "A long computation looks like this, and so does a deadlock, because MPI spins while it waits.";
  return finding;
}

}  // namespace

std::optional<Finding> find_spinning(const JobState& state, const Thresholds& limits) {
  const auto duration = measure_spinning(state, limits);
  return duration ? std::optional(describe_spinning(state, *duration)) : std::nullopt;
}

}  // namespace jobtop
