// Stands between gdb and gdbserver, to make three things safe.
//
// gdbserver interrupts by sending SIGINT to the whole process group, which may hold other ranks, and kills them.
// So an interrupt becomes SIGSTOP to the one process, and is reported to gdb as the SIGINT that it expects.
// And when gdb vanishes, its breakpoints must be taken out before the process runs on.
// An editor's stop button has gdb kill the process, and with it the job, so that order is not passed on.
#pragma once

#include <functional>
#include <set>

#include "common/model/process.hpp"

namespace jobtop {

class GdbRemoteFilter {
 public:
  GdbRemoteFilter(Pid debuggee, std::function<void()> stop_debuggee)
      : debuggee_(debuggee), stop_debuggee_(std::move(stop_debuggee)) {}

  // Each returns what is to be passed on.
  std::string from_gdb(std::string_view bytes);
  std::string from_server(std::string_view bytes);

  bool is_running() const { return running_; }
  // The session must then end as if gdb had vanished.
  bool was_told_to_kill() const { return was_told_to_kill_; }
  void interrupt();
  // The packets that clean up and detach, to be sent one by one while the process is stopped.
  std::vector<std::string> detach_packets() const;

 private:
  Pid debuggee_;
  std::function<void()> stop_debuggee_;
  std::string gdb_packet_;
  std::string server_packet_;
  bool running_ = false;
  bool interrupted_ = false;
  bool was_told_to_kill_ = false;
  bool answering_for_interrupt_ = false;
  // What follows the Z of each that is inserted.
  std::set<std::string> breakpoints_;
};

// "$payload#checksum"
std::string gdb_packet(std::string_view payload);

}  // namespace jobtop
