// What Slurm's controller says of jobs. Only fields that mean the same from 20.11 to 26.05 are used.
#pragma once

#include "common/model/job.hpp"
#include "viewer/transport/subprocess.hpp"

namespace jobtop {

// A job has one; a heterogeneous job, several.
struct JobComponent {
  std::string raw_id;
  std::optional<std::uint32_t> het_group;
  std::vector<std::string> nodes;
  // Set where GPUs were asked for by the task, so that a step of one task would see only its share.
  std::uint32_t task_gpus = 0;
};

struct SlurmJob {
  JobInfo info;
  // What srun takes: the first component's, for a heterogeneous job.
  std::string raw_id;
  std::vector<JobComponent> components;
  std::optional<uid_t> owner;
  std::uint32_t restarts = 0;
  // The batch script's, as waitpid gives it.
  std::optional<int> wait_status;
  // Where stdout goes, then stderr if that is apart, with their % patterns expanded.
  std::vector<std::string> log_paths;
};

inline constexpr Seconds kSlurmTimeout = 12;

bool is_job_id(std::string_view text);
// With no id, the user's own jobs that have not ended.
Command squeue_command(const std::string& id);
// Components are joined into their job.
std::vector<SlurmJob> parse_jobs(std::string_view squeue_output);
// The one that `id` means, narrowed to a component if it names one. Throws Failure if it means several.
std::optional<SlurmJob> select_job(std::vector<SlurmJob> jobs, const std::string& id);
// Empty if squeue answered, even if only to say that it knows no such job.
std::string squeue_trouble(const Captured& answer);

// For a job that the controller has forgotten.
Command sacct_command(const std::string& id);
std::optional<SlurmJob> parse_accounted_job(std::string_view sacct_output);

// "1-02:03:04", "3:04".
std::optional<Seconds> parse_slurm_time(std::string_view text);

}  // namespace jobtop
