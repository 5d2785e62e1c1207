// Child processes and signals, for both programs.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <functional>
#include <initializer_list>
#include <span>
#include <vector>

#include "common/system/files.hpp"

namespace jobtop {

using Command = std::vector<std::string>;

// In the environment of everything that jobtop starts, so that a collector leaves it out of the job.
inline constexpr const char* kHelperVariable = "JOBTOP_HELPER";

// A child with pipes to its stdin, stdout and stderr.
struct Child {
  pid_t pid = -1;
  Descriptor input;
  Descriptor output;
  Descriptor errors;
};

// Forks, and runs `body` in a session of its own, with default signals and no descriptor but the three pipes and
// `kept`, which becomes descriptor 3. The child exits with what `body` returns. Throws Failure.
Child fork_child(const std::function<int()>& body, int kept = -1);

// Returns only if `command` cannot be run: says why on stderr, and gives the shell's status for it.
int exec_command(const Command& command);

// For a forked child: SIGKILL when the parent ends.
void die_with_parent();
void reset_signals();
// Signals that a scheduler sends to a job reach all of its processes, and mean nothing to ours. A real fault still
// ends the process.
void ignore_signals_but(std::initializer_list<int> heeded);
void close_descriptors_from(int first);

// The wait status, or nothing if the child still runs after `limit`. One that cannot be waited for has failed.
std::optional<int> wait_for_exit(pid_t pid, Seconds limit);
void kill_and_reap(pid_t pid);
// As a shell reports it: the exit code, or 128 plus the signal.
int shell_status(int wait_status);

struct Captured {
  // As a shell reports it; nothing if it ran out of time.
  std::optional<int> status;
  std::string output;
  std::string errors;
};
// Runs to the end, or kills it after `limit`.
Captured capture(const std::function<int()>& body, Seconds limit);
Captured capture(const Command& command, Seconds limit);

// The path that a shell would run, or nothing.
std::optional<std::string> find_program(const std::string& name);

// poll(), with time in seconds.
void wait_for_events(std::span<pollfd> descriptors, Seconds limit);

// Blocks signals, and delivers them through a descriptor instead.
class SignalPipe {
 public:
  SignalPipe(std::initializer_list<int> signals);
  int descriptor() const { return descriptor_.get(); }
  std::optional<int> take();

 private:
  Descriptor descriptor_;
};

}  // namespace jobtop
