// What blocked processes wait for, and since when. One that does not run is read once, and few are read in a sample.
#pragma once

#include "collector/kernel/blocking_calls.hpp"
#include "collector/membership/membership.hpp"
#include "collector/waits/last_run.hpp"
#include "collector/waits/open_files.hpp"
#include "collector/waits/poll_watch.hpp"
#include "collector/waits/refusals.hpp"
#include "common/model/node.hpp"

namespace jobtop {

class WaitMeter {
 public:
  // `membership` is null without a scheduler.
  WaitMeter(const std::shared_ptr<Kernel>& kernel, BlockingCalls& blocking_calls, const Membership* membership);
  // On entry a process's idle_seconds is 0 if it has run in this interval, and otherwise unknown.
  void measure(NodeState& node, std::optional<Pid> viewed);
  // From now on, names what loops poll for. That takes hardware breakpoints, which the process may want for itself.
  void trace_polling() { traces_polling_ = true; }

 private:
  struct Question {
    // Among the members.
    std::size_t index = 0;
    bool is_still = false;
    bool wants_last_run = false;
    bool wants_files = false;
    // It sleeps and wakes, so what it looks at is worth watching.
    bool may_poll = false;
  };
  struct Answer {
    ProcessId id;
    std::optional<Blocker> blocker;
    // Of its main thread, and of any.
    std::optional<Seconds> main_ran_at;
    std::optional<Seconds> ran_at;
    std::vector<std::string> connections;
    std::vector<std::string> open_files;
  };
  struct Process {
    Answer known;
    std::optional<Seconds> asked_at;
    // At that time.
    bool was_still = false;
    char state = '?';
    bool has_asked_last_run = false;
    Seconds seen_at = 0;
  };
  // All that a thread that is left behind still uses.
  struct Reader {
    struct Poller {
      std::unique_ptr<PollWatch> watch;
      Seconds since = 0;
      PollWatch::Target target;
    };
    OpenFiles files;
    LastRuns last_runs;
    std::map<ProcessId, Poller> pollers;

    std::vector<Answer> answer(std::vector<Member> members, const std::vector<Question>& questions);
    void read_last_run(const Member& member, Answer& answer);
    void name_polled(const Member& member, Blocker& blocker);
  };

  void ask(const NodeState& node, std::optional<Pid> viewed);
  void take_answers();

  std::shared_ptr<Kernel> kernel_;
  RefusalMeter refusals_;
  BlockingCalls& blocking_calls_;
  const Membership* membership_;

  bool traces_polling_ = false;
  std::shared_ptr<Reader> reader_;
  std::future<std::vector<Answer>> pending_;
  std::map<ProcessId, Process> processes_;
};

}  // namespace jobtop
