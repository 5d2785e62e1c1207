#include "viewer/transport/remote_program.hpp"

#include "common/base/error.hpp"

namespace jobtop {

RemoteProgram::RemoteProgram(EventLoop& loop, Route route, const std::string& node, RelayStart start,
                             std::function<void(const RelayData&)> on_output)
    : route_(std::move(route)),
      most_silence_(start.orphan_seconds),
      connection_(loop, route_, {node}, {"--relay"}, false,
                  {[this, on_output = std::move(on_output)](Message&& message) {
                     greeted_ = true;
                     heard_at_ = steady_now();
                     if (const auto* data = std::get_if<RelayData>(&message.body)) on_output(*data);
                     if (const auto* end = std::get_if<RelayEnd>(&message.body)) end_ = *end;
                   },
                   [this](const LaunchError& launch_error) {
                     end_ = end_.value_or(RelayEnd{kExitFailure, launch_error.text});
                   }}),
      heartbeat_(loop.every(start.orphan_seconds / 4.0, [this] { connection_.send(RelayData{}); })) {
  connection_.send(std::move(start));
}

const RelayEnd* RemoteProgram::end() {
  if (!end_ &&
      (connection_.has_ended() || steady_now() - heard_at_ > (greeted_ ? most_silence_ : route_.start_timeout()))) {
    end_ = RelayEnd{kExitFailure,
                    greeted_ ? "the connection to the node was lost; the job runs on" : connection_.explain_failure()};
  }
  return end_ ? &*end_ : nullptr;
}

}  // namespace jobtop
