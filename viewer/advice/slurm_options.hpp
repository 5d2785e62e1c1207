#pragma once

#include "viewer/advice/next_request.hpp"

namespace jobtop {

// sbatch's options for that request, in the form in which the job asked.
std::vector<std::string> slurm_options(const NextRequest& request, const HeldResources& held);

}  // namespace jobtop
