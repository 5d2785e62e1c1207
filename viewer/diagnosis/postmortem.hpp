// How a job ended, and who went first, from what the collectors saw, what the scheduler says and what the log holds.
#pragma once

#include "viewer/diagnosis/own_log.hpp"

namespace jobtop {

struct Ending {
  // When the job began, on the state's clock.
  std::optional<Seconds> started_at;
  // The batch script's.
  std::optional<int> wait_status;
  std::string log_path;
  // Its last part; nothing if it cannot be read.
  std::optional<std::string> log;
  // Empty if the folders of stdout and stderr exist.
  std::string missing_log_folder;
  // A sentence, if the scheduler says more of a failure.
  std::string remark;
  // The first and last parts of each of its logs, stderr's last.
  std::vector<LogEnds> logs;
  ProgressPattern progress_pattern;
  // Sentences on logs of which this job's part is gone.
  std::vector<std::string> lost_logs;
  bool may_hold_earlier_run = false;
  // Slurm's accounts take 128 off a status above that, which is what a shell gives for a signal.
  bool may_lack_128 = false;
};

// `state` must still have its nodes' last statuses.
Postmortem make_postmortem(const JobState& state, const Ending& ending);

}  // namespace jobtop
