// A program that runs on a node, inside the job, behind the collector's relay.
#pragma once

#include "viewer/transport/connection.hpp"

namespace jobtop {

class RemoteProgram {
 public:
  RemoteProgram(EventLoop& loop, Route route, const std::string& node, RelayStart start,
                std::function<void(const RelayData&)> on_output);

  void send(Body body) { connection_.send(std::move(body)); }
  // The relay then sees the program off safely.
  void hang_up() { connection_.close_input(); }
  bool has_answered() const { return greeted_; }
  // Null while it runs.
  const RelayEnd* end();

 private:
  Route route_;
  std::optional<RelayEnd> end_;
  bool greeted_ = false;
  Seconds heard_at_ = steady_now();
  Seconds most_silence_;
  Connection connection_;
  Subscription heartbeat_;
};

}  // namespace jobtop
