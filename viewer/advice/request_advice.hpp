// Puts the request that was decided on into words: in the findings that call for it, and at the end of a report.
#pragma once

#include "viewer/advice/sizing.hpp"

namespace jobtop {

// Sets every finding's request_advice anew. It must be called whenever the findings or the job's limits have changed.
void advise(JobState& state);
// Empty for a finding that has no need.
std::string request_advice_for(const JobInfo& job, const Sizing& sizing, const Finding& finding);

// Whether a finding's advice depends on what the scheduler would grant.
bool has_need(const JobState& state);

// Raw lines, for the text report and the page.
std::vector<std::string> sizing_lines(const JobState& state);

}  // namespace jobtop
