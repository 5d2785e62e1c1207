// The commands' forms for many jobs.
#pragma once

#include "viewer/commands/options.hpp"

namespace jobtop {

// The live table, from which Enter opens a job's screen.
int run_jobs_screen(EventLoop& loop, const Options& options, JobGroup group);
// The same table, for a command that takes one job. Throws Interrupted if the user leaves without one.
ResolvedTarget pick_job(EventLoop& loop, const Options& options, JobGroup group);
int run_jobs_report(EventLoop& loop, const Options& options, JobGroup group);

}  // namespace jobtop
