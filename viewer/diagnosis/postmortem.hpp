// How a job ended, and who went first, from what the collectors saw, what the scheduler says and what the log holds.
#pragma once

#include "viewer/model/job.hpp"

namespace jobtop {

Postmortem make_postmortem(const JobState& state, const Ending& ending);

}  // namespace jobtop
