// One srun, ssh or local shell, and the frames that it carries.
#pragma once

#include "common/wire/frames.hpp"
#include "viewer/transport/transport.hpp"

namespace jobtop {

// Why a node's collector is not running.
struct LaunchError {
  // Empty for a link with a single node.
  std::string node;
  bool lacks_collector = false;
  // The cause and the next step.
  std::string text;
};

class Connection {
 public:
  struct Handlers {
    std::function<void(Message&&)> message;
    std::function<void(const LaunchError&)> launch_error;
  };

  // With `upload`, the nodes are sent this machine's collector. Throws Failure.
  Connection(EventLoop& loop, const Route& route, const std::vector<std::string>& nodes, const Command& arguments,
             bool upload, Handlers handlers);

  void send(Body body);
  void close_input() { process_.close_input(); }
  std::size_t writes() const { return writes_; }
  std::size_t backlog() const { return process_.backlog(); }
  std::uint64_t damaged_frames() const { return output_.damaged_frames(); }
  bool has_ended() { return process_.status().has_value(); }
  // The cause and the next step, for a link that has ended or does not answer.
  std::string explain_failure();

 private:
  void take_text(std::string_view line);

  const Route& route_;
  std::string first_node_;
  Handlers handlers_;
  std::string upload_;
  std::string complaints_;
  FrameReader output_;
  std::size_t writes_ = 0;
  Subprocess process_;
};

}  // namespace jobtop
