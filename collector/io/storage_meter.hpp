// The file systems that the job uses. No server is asked anything: all comes from /proc.
#pragma once

#include <map>

#include "collector/io/server_counters.hpp"
#include "collector/kernel/blocking_calls.hpp"
#include "common/model/node.hpp"

namespace jobtop {

class StorageMeter {
 public:
  explicit StorageMeter(std::shared_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}
  // The processes must be set, with what they wait for.
  void measure(BlockingCalls& blocking_calls, NodeState& node);

  struct Search {
    Pid pid = 0;
    std::vector<MountedSystem> mounts;
    std::vector<std::string> paths;
    std::string local_scratch;
  };
  struct Reading {
    std::map<std::string, ServerCounters> by_mount_point;
    Seconds time = 0;
    std::size_t files_read = 0;
  };

 private:
  struct Used {
    MountedSystem mount;
    FileSystemState state;
    Seconds seen_at = 0;
  };
  void search(BlockingCalls& blocking_calls, const NodeState& node);
  void note_use(std::string_view path, Seconds now);
  void read_counters(BlockingCalls& blocking_calls, const NodeState& node);

  std::shared_ptr<Kernel> kernel_;
  Search found_;
  std::future<Search> pending_search_;
  std::optional<Seconds> first_searched_at_;
  Seconds searched_at_ = 0;
  std::map<std::string, Used> used_;
  Reading last_;
  std::future<Reading> pending_reading_;
  Seconds asked_at_ = 0;
};

}  // namespace jobtop
