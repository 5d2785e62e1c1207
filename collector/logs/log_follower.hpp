// Reads the head and the tail of a job's logs, and then what is added, at a cost that does not depend on their size.
//
// It holds no file open between looks: on NFS that would keep the job from removing its folder.
#pragma once

#include <map>

#include "collector/logs/log_files.hpp"
#include "common/logs/log_digest.hpp"

namespace jobtop {

struct LogReading {
  Seconds time = 0;
  Rare<LogState> log;
  Rare<JobProgress> progress;
};

class LogFollower {
 public:
  LogFollower(std::shared_ptr<Kernel> kernel, ProgressPattern pattern)
      : kernel_(std::move(kernel)), pattern_(std::move(pattern)) {}

  // May block on a file server.
  LogReading look(LogSources sources);

 private:
  struct Log {
    HeldFile file;
    LogDigest digest;
    // Nothing before the first look.
    std::optional<Bytes> read_to;
    Seconds looked_at = 0;
  };
  struct Input {
    HeldFile file;
    RisingCount position;
    Seconds reader_started_at = 0;
  };

  void find_files(const LogSources& sources, Seconds now);
  // False if its holder no longer has it.
  bool catch_up(Log& log, Seconds now);
  std::optional<JobProgress> progress_through_input(Seconds now);
  std::string read_program_input(Pid pid, const std::string& path);

  std::shared_ptr<Kernel> kernel_;
  ProgressPattern pattern_;
  std::list<Log> logs_;
  std::optional<Input> input_;
  std::optional<Seconds> found_at_;
  Pid worker_ = 0;
  // The worker's, by path.
  std::map<std::string, std::string> program_inputs_;
};

}  // namespace jobtop
