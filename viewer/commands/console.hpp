// Talking to the user outside the screen.
#pragma once

#include "viewer/commands/options.hpp"

namespace jobtop {

// To stdout. The loop runs on while a reader stalls. Throws Interrupted if the reader has gone, and Failure on a full
// disk.
void print(EventLoop& loop, std::string_view text);
// One line to stderr.
void remark(std::string_view sentence);
bool is_interactive();
// Asks on the terminal. Throws Interrupted.
bool confirm(EventLoop& loop, const std::string& question);

// A line on stderr, if that is a terminal, for whatever takes over a second.
class Progress {
 public:
  Progress(EventLoop& loop, std::string activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

 private:
  bool shown_ = false;
  Subscription timer_;
};

// One job or many.
Resolution look_up(EventLoop& loop, const Options& options);
// One of many: asks on a terminal, and otherwise lists them in the error.
ResolvedTarget choose_one(EventLoop& loop, const Options& options, Resolution found);
// Both.
ResolvedTarget locate(EventLoop& loop, const Options& options);

}  // namespace jobtop
