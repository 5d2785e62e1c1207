// The list of schedulers.
#include "viewer/scheduler/slurm/slurm.hpp"

namespace jobtop {

std::shared_ptr<Scheduler> find_scheduler(EventLoop& loop, const std::string& cluster, bool needed) {
  return needed || find_program("squeue") ? make_slurm(loop, cluster) : nullptr;
}

bool is_job_id(std::string_view text) { return is_slurm_job_id(text); }

}  // namespace jobtop
