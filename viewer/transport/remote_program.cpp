#include "viewer/transport/remote_program.hpp"

#include "common/base/error.hpp"

namespace jobtop {

RemoteProgram::RemoteProgram(Clock& clock, const NodeRoute& route, RelayStart start,
                             std::function<void(const RelayData&)> on_output)
    : clock_(clock),
      most_silence_(start.orphan_seconds),
      deadline_(clock.now() + route.transport->traits().start_timeout),
      connection_(route.transport->connect({{route.node}, {"--relay"}, route.collector},
                                           {[this, on_output = std::move(on_output)](Message&& message) {
                                              greeted_ = true;
                                              deadline_ = clock_.now() + most_silence_;
                                              if (const auto* data = std::get_if<RelayData>(&message.body)) {
                                                on_output(*data);
                                              }
                                              if (const auto* end = std::get_if<RelayEnd>(&message.body)) end_ = *end;
                                            },
                                            [this](const LaunchError& error) {
                                              end_ = end_.value_or(RelayEnd{kExitFailure, error.text});
                                            },
                                            [this](int /*status*/) { lose(); }})) {
  send(std::move(start));
  heartbeat_.ring_by(clock_.now() + most_silence_ / 4);
}

void RemoteProgram::beat() {
  if (clock_.now() > deadline_) return lose();
  send(RelayData{});
  heartbeat_.ring_by(clock_.now() + most_silence_ / 4);
}

void RemoteProgram::lose() {
  if (end_) return;
  end_ = RelayEnd{kExitFailure,
                  greeted_ ? "the connection to the node was lost; the job runs on" : connection_->explain_failure()};
}

}  // namespace jobtop
