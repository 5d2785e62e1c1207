// A child in a session of its own, on the event loop. No signal from the terminal reaches it.
#pragma once

#include "common/system/child.hpp"
#include "viewer/transport/event_loop.hpp"

namespace jobtop {

// What becomes of the child when jobtop lets go of it, or dies.
enum class ChildCleanup : std::uint8_t {
  kKill,
  // The same, for a program that must never wait for us: what we are too slow to read is dropped.
  kKillAndNeverBlock,
  // It leaves by itself at the end of its input.
  kEndOfInput,
  // The same, for srun, which stays for ever if a node is absent. A keeper then kills its whole process group, the only
  // way that leaves no mark on the job.
  kKeptSrun,
};

class Subprocess {
 public:
  using TextHandler = std::function<void(std::string_view)>;

  // Slurm's option variables are kept from it. Throws Failure.
  Subprocess(EventLoop& loop, const Command& command, ChildCleanup cleanup, TextHandler on_output,
             TextHandler on_errors);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  pid_t pid() const { return pid_; }
  // Never blocks.
  void send(std::string_view bytes);
  std::size_t backlog() const { return unsent_.size(); }
  void close_input();
  // Handles what has come on stderr so far.
  void drain_errors();
  // As a shell reports it, once it has ended and all its output has been handled.
  std::optional<int> status();

 private:
  struct Stream {
    Descriptor descriptor;
    Subscription subscription;
  };
  void listen(Stream& stream, Descriptor descriptor, TextHandler handler);
  void flush();

  EventLoop& loop_;
  ChildCleanup cleanup_;
  pid_t pid_ = -1;
  Descriptor lifeline_;
  Stream input_;
  Stream output_;
  Stream errors_;
  TextHandler errors_handler_;
  std::string unsent_;
  std::optional<int> status_;
};

// A command whose output is wanted whole.
class Query {
 public:
  Query(EventLoop& loop, const Command& command, Seconds limit);
  // Null while it runs.
  const Captured* result();

 private:
  Captured captured_;
  Seconds deadline_;
  Subprocess process_;
};

// Runs a query to its end. Throws Interrupted.
Captured ask(EventLoop& loop, const Command& command, Seconds limit);

// The last line that says something, without a prefix such as "srun: error: ".
std::string last_complaint(std::string_view errors);

}  // namespace jobtop
