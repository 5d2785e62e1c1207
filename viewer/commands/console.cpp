#include "viewer/commands/console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "common/base/error.hpp"
#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "common/system/debug_log.hpp"
#include "viewer/screens/dialog.hpp"
#include "viewer/terminal/terminal.hpp"

namespace jobtop {
namespace {

std::size_t pick_job(EventLoop& loop, const Settings& settings, const std::vector<JobInfo>& jobs) {
  Dialog list{.title = "Which job?"};
  std::vector<std::string> ids;
  for (const auto& job : jobs) {
    ids.push_back(fmt::format("{} ({})", job.id, job.name));
    list.choices.push_back(fmt::format("{:<12} {:<10} {:>10}  {}{}", job.id, job.state,
                                       clock_time(job.elapsed.value_or(0)), job.name,
                                       job.reason.empty() ? "" : " (" + job.reason + ")"));
  }
  if (!is_interactive()) {
    ids.resize(std::min<std::size_t>(ids.size(), 20));
    throw UsageError(fmt::format("you have {}; name one of {}", counted(jobs.size(), "job"), join(ids, ", ")));
  }
  const auto resized = loop.on_signal(SIGWINCH, [] {});
  Terminal terminal(settings.terminal);
  const auto typed = loop.when_readable(STDIN_FILENO, [] {});
  for (;; loop.run_once(1)) {
    loop.check_stop();
    if (Terminal::has_vanished()) throw Interrupted{SIGHUP};
    while (const auto input = terminal.read()) {
      const auto outcome = list.press(input->key);
      if (outcome == Dialog::Outcome::kAccepted) return list.cursor;
      if (outcome == Dialog::Outcome::kDismissed) throw Interrupted{0};
    }
    auto canvas = terminal.new_canvas();
    list.paint(canvas);
    terminal.draw(canvas);
  }
}

}  // namespace

void print(EventLoop& loop, std::string_view text) {
  while (!text.empty()) {
    pollfd writable{STDOUT_FILENO, POLLOUT, 0};
    if (poll(&writable, 1, 50) <= 0) {
      loop.run_once(0);
      loop.check_stop();
      continue;
    }
    const auto count = write(STDOUT_FILENO, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (count < 0 && (errno == EPIPE || errno == EIO)) throw Interrupted{SIGPIPE};
    if (count < 0 && errno != EINTR && errno != EAGAIN) {
      throw Failure(fmt::format("cannot write the output ({}); check where it goes", last_error()));
    }
    text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
}

void remark(std::string_view sentence) {
  debug_log("jobtop", sentence);
  write_all(STDERR_FILENO, fmt::format("jobtop: {}\n", printable(sentence)));
}

bool is_interactive() { return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0; }

bool confirm(EventLoop& loop, const std::string& question) {
  write_all(STDERR_FILENO, printable(question) + " [y/N] ");
  std::optional<std::string> answer;
  const auto typed = loop.when_readable(STDIN_FILENO, [&] {
    if (!answer) answer = read_some(STDIN_FILENO).value_or("");
  });
  loop.run_until([&] { return answer.has_value(); });
  loop.check_stop();
  return is_one_of(lower_case(trim(answer.value_or(""))), {"y", "yes"});
}

Progress::Progress(EventLoop& loop, std::string activity) {
  // A job in the background must not write over its shell's prompt.
  if (isatty(STDERR_FILENO) == 0 || tcgetpgrp(STDERR_FILENO) != getpgrp()) return;
  timer_ = loop.every(1, [this, activity = std::move(activity), start = steady_now()] {
    shown_ = true;
    write_all(STDERR_FILENO,
              fmt::format("\rjobtop: {}... {}\x1b[K", printable(activity), spoken_duration(steady_now() - start)));
  });
}

Progress::~Progress() {
  if (shown_) write_all(STDERR_FILENO, "\r\x1b[K");
}

ResolvedTarget locate(EventLoop& loop, const Options& options) {
  std::optional<Progress> progress(std::in_place, loop, "asking the scheduler");
  return resolve_target(loop, options.target, options.settings, [&](const std::vector<JobInfo>& jobs) {
    progress.reset();
    return pick_job(loop, options.settings, jobs);
  });
}

}  // namespace jobtop
