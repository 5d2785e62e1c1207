// When ranks end, and how, although they are not our children.
#pragma once

#include <map>

#include "collector/kernel/kernel.hpp"
#include "common/model/report.hpp"

namespace jobtop {

class ExitWatch {
 public:
  ExitWatch();

  // Watches these from now on. One that is no longer listed is dropped if it still lives.
  void watch(const std::vector<RankExit>& ranks);
  // Readable when one has ended. Kernels before 5.3 cannot tell, so `collect` must also be called now and then.
  int descriptor() const { return events_.get(); }
  // Those that have ended since the last call, timed relative to now.
  std::vector<RankExit> collect(bool terminating);
  bool is_watching() const { return !watched_.empty(); }
  // How soon `collect` should be called again.
  Seconds timeout() const;
  // A process that is no rank was killed, perhaps for memory.
  void discount_oom_kill();

 private:
  struct Watched {
    RankExit rank;
    Descriptor handle;
    std::optional<Seconds> ended_at;
    bool is_listed = true;
  };
  void note_end(Watched& watched, bool terminating);
  std::uint64_t node_oom_kills();

  Kernel kernel_;
  Descriptor events_;
  std::map<ProcessId, Watched> watched_;
  // The node's kills that have been accounted for.
  std::uint64_t oom_kills_ = 0;
  std::uint64_t older_oom_kills_ = 0;
  Seconds oom_kills_read_at_ = 0;
};

}  // namespace jobtop
