#include "viewer/transport/connection.hpp"

#include <fmt/format.h>

#include <utility>

#include "common/base/strings.hpp"

namespace jobtop {

Connection::Connection(EventLoop& loop, const Route& route, const std::vector<std::string>& nodes,
                       const Command& arguments, bool upload, Handlers handlers)
    : route_(route),
      first_node_(nodes.front()),
      handlers_(std::move(handlers)),
      upload_(upload ? read_user_file(route.collector, 256 * kMiB) : ""),
      output_(
          route.launcher == Launcher::kSrun,
          {handlers_.message, [this](std::string_view line) { take_text(line); },
           [this] {
             handlers_.launch_error(
                 {"", false,
                  fmt::format("{} is of another version than jobtop; install both from one build, or use --collector",
                              route_.collector)});
           }}),
      process_(
          loop, route.start(nodes, arguments, upload ? std::optional<Bytes>(upload_.size()) : std::nullopt),
          route.cleanup(), [this](std::string_view bytes) { output_.feed(bytes); },
          [this](std::string_view bytes) {
            complaints_ += bytes;
            if (complaints_.size() > 8 * kKiB) complaints_.erase(0, complaints_.size() - 4 * kKiB);
          }) {
  process_.send(std::exchange(upload_, ""));
}

void Connection::send(Body body) {
  ++writes_;
  process_.send(frame_of({"", std::move(body)}));
}

void Connection::take_text(std::string_view line) {
  // A banner without a final newline may come first.
  if (const auto at = line.find(kMissingMark); at != std::string_view::npos) {
    handlers_.launch_error(
        {std::string(line.substr(at + kMissingMark.size())), true,
         fmt::format("there is no collector at {}; install it there, or name it with --collector", route_.collector)});
  } else if (const auto failed = line.find(kFailedMark); failed != std::string_view::npos) {
    process_.drain_errors();
    const auto complaint = last_complaint(complaints_);
    handlers_.launch_error(
        {std::string(line.substr(failed + kFailedMark.size())), false,
         fmt::format("the collector failed{}; if it cannot run there, build one that can and name it with --collector",
                     complaint.empty() ? "" : " (" + complaint + ")")});
  }
}

std::string Connection::explain_failure() {
  const auto status = process_.status();
  const auto complaint = last_complaint(complaints_);
  const auto detail = complaint.empty() ? (status ? "it ended" : "no answer in time") : complaint;
  if (route_.launcher == Launcher::kSsh) {
    return fmt::format("ssh failed ({}); check that `ssh {} true` works without a password", detail, first_node_);
  }
  if (route_.launcher == Launcher::kLocal) return fmt::format("the collector failed ({}); try jobtop doctor", detail);
  if (status.value_or(0) > 128) {
    return fmt::format("srun was killed by {}; jobtop will try again", signal_name(*status - 128));
  }
  return fmt::format("Slurm did not run jobtop's step ({}); try --launcher ssh", detail);
}

}  // namespace jobtop
