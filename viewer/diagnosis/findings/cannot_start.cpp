// The job waits for something that will not come.

#include "common/base/strings.hpp"
#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {
namespace {

void find_hopeless_wait(const JobState& state, const Thresholds& /*limits*/, Findings& findings) {
  const auto& job = state.job;
  if (job.phase != JobPhase::kPending || job.can_start) return;
  findings.push_back({.kind = kHopelessWait.id,
                      .severity = Severity::kWarning,
                      .summary = "it is " + job.describe_pending(),
                      .evidence = join(job.obstacles, " ")});
}

}  // namespace

const JobCheck kHopelessWaitCheck = find_hopeless_wait;

}  // namespace jobtop
