#include "viewer/commands/log_feed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace jobtop {

void LogFeed::take(std::string_view bytes) {
  log_.append(bytes);
  has_news_ = true;
}

// Through tail, so that a file server that hangs cannot hang the screen.
void LogFeed::start(const std::string& title, const ChildSpec& reader) {
  log_ = {.path = title};
  command_ = reader.command;
  complaints_.clear();
  has_news_ = true;
  remote_.reset();
  local_.emplace(loop_, reader,
                 Subprocess::Handlers{[this](std::string_view bytes) { take(bytes); },
                                      [this](std::string_view bytes) { complaints_ = bytes; },
                                      [this](int /*status*/) { local_.reset(); }});
}

void LogFeed::switch_stream() {
  if (!std::exchange(shows_step_, false)) ++stream_;
}

void LogFeed::attach_to_step(const ChildSpec& follower) {
  shows_step_ = true;
  start(fmt::format("{} {} (e returns to the log)", follower.command.front(), follower.command.back()), follower);
}

bool LogFeed::poll() {
  const auto& state = session_.state();
  const auto paths = session_.log_paths();
  const auto writer = std::find_if(state.nodes.begin(), state.nodes.end(), [](const Node& node) {
    return node.is_live() && !node.report->state.log_paths.empty();
  });
  if (!shows_step_ && paths.empty()) {
    log_ = {.problem =
                "The job's output goes to a terminal or a pipe, not to a file. A on a rank shows its step's output."};
  } else if (!shows_step_ && log_.path != paths[stream_ % paths.size()]) {
    const auto& path = paths[stream_ % paths.size()];
    // Reading a FIFO would take its lines from the job's own reader.
    constexpr auto kFollow = R"(if [ -e "$0" ] && [ ! -f "$0" ]; then echo it is no regular file >&2; exit 1; fi
exec tail -c 1000000 -f -- "$0")";
    start(path, {{"sh", "-c", kFollow, path}});
    // Without a scheduler, the same path here may be another file.
    if (const auto& target = session_.target(); !target.transport_for(target.job)->traits().shares_files) {
      local_.reset();
    }
  }

  const bool failed_here = !command_.empty() && !remote_ && !local_;
  if (failed_here && !shows_step_ && writer != state.nodes.end() && log_.lines.empty()) {
    // It is on the node's own disk.
    remote_.emplace(
        loop_, session_.route_to(writer->name), RelayStart{.command = command_, .orphan_seconds = orphan_seconds_},
        [this](const RelayData& data) { data.is_stderr ? void(complaints_ = data.bytes) : take(data.bytes); });
  } else if (log_.problem.empty() && (failed_here || (remote_ && remote_->end() != nullptr))) {
    log_.problem = shows_step_ ? command_.front() + " has ended."
                               : fmt::format("It cannot be read ({}).", last_complaint(complaints_));
    has_news_ = true;
  }
  return std::exchange(has_news_, false);
}

}  // namespace jobtop
