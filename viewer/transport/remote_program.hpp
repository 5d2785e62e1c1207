// A program that runs on a node, inside the job, behind the collector's relay.
#pragma once

#include "viewer/transport/transport.hpp"

namespace jobtop {

class RemoteProgram {
 public:
  RemoteProgram(Clock& clock, const NodeRoute& route, RelayStart start,
                std::function<void(const RelayData&)> on_output);

  void send(Body body) { connection_->send(std::move(body)); }
  // The relay then sees the program off safely.
  void hang_up() { connection_->close_input(); }
  bool has_answered() const { return greeted_; }
  // Null while it runs.
  const RelayEnd* end() const { return end_ ? &*end_ : nullptr; }

 private:
  void beat();
  void lose();

  Clock& clock_;
  std::optional<RelayEnd> end_;
  bool greeted_ = false;
  Seconds most_silence_;
  Seconds deadline_;
  std::unique_ptr<Connection> connection_;
  Alarm heartbeat_{clock_, [this] { beat(); }};
};

}  // namespace jobtop
