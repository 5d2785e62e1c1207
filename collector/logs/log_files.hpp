// Which of a node's open files are the job's logs, and which its inputs.
#pragma once

#include "collector/kernel/kernel.hpp"
#include "common/logs/progress_reader.hpp"
#include "common/model/node.hpp"

namespace jobtop {

// The processes whose files are worth a look.
struct LogSources {
  // Those that work, the most telling first; or if none does, one that waits.
  std::vector<Pid> workers;
  std::vector<Seconds> worker_starts;
  // Those that may write their output for them: their ancestors, launchers, tee and the batch script.
  std::vector<Pid> carriers;
  // Those of the carriers that write to files of any name.
  std::vector<Pid> copiers;
  // Of the first worker, without its `read`.
  LogWriter writer;
  bool is_python = false;
};

LogSources choose_log_sources(const NodeState& node);

// One that a process of the job holds. It is reached through that process, which also finds it inside a container.
struct HeldFile {
  Pid pid = 0;
  int descriptor = 0;
  std::string path;
  FileFacts facts;

  std::string handle() const;
  // Where the process reads it.
  std::optional<Bytes> position(Kernel& kernel) const;
};

struct JobFiles {
  // Standard output and error come first.
  std::vector<HeldFile> logs;
  // The largest that a worker has read a good way into.
  std::optional<HeldFile> input;
};

// May block on a file server.
JobFiles find_job_files(Kernel& kernel, const LogSources& sources);

}  // namespace jobtop
