// Reads the first and last parts of an ended job's logs.
#pragma once

#include "viewer/diagnosis/own_log.hpp"
#include "viewer/transport/subprocess.hpp"

namespace jobtop {

struct LogTail {
  // Empty if the folders of stdout and stderr exist.
  std::string missing_folder;
  // One for each path, or none if the last cannot be read.
  std::vector<LogEnds> logs;
};

// Through a child, because a file server that hangs must not hang us, and because it has the rights of the job's owner.
Subscription read_log(EventLoop& loop, const std::vector<std::string>& paths, std::function<void(LogTail)> on_result);

}  // namespace jobtop
