#include "viewer/diagnosis/diagnosis.hpp"

#include "viewer/diagnosis/postmortem.hpp"

namespace jobtop {

void Diagnosis::judge(JobState& state, const Thresholds& limits) {
  if (state.ending) state.postmortem = make_postmortem(state, *state.ending);
  state.findings = rules_.check(state, limits);
}

}  // namespace jobtop
