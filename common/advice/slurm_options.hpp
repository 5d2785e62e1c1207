// The next request as options of sbatch. Slurm refuses two ways of counting one thing, so they keep the job's own. It
// may place the job differently next time, so they hold for any layout that the job allows.
#pragma once

#include "common/advice/scheduler_advice.hpp"

namespace jobtop {

std::vector<std::string> slurm_options(const NextRequest& request, const HeldResources& held);
// `form` is HeldResources's. Empty if it has no place for their number.
std::string slurm_gpu_option(const std::string& form, std::uint32_t node_gpus, std::uint32_t nodes);

}  // namespace jobtop
