#pragma once

#include "viewer/scheduler/scheduler.hpp"

namespace jobtop {

std::shared_ptr<Scheduler> make_slurm(EventLoop& loop, const std::string& cluster);

// 123, 123_4 or 123+1.
bool is_slurm_job_id(std::string_view text);

}  // namespace jobtop
