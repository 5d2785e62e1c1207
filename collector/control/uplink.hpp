// A node's end of the stream: frames from stdin and to stdout, without ever blocking on either.
#pragma once

#include <poll.h>

#include <deque>

#include "collector/membership/membership.hpp"
#include "common/system/files.hpp"
#include "common/wire/frames.hpp"

namespace jobtop {

class Uplink {
 public:
  Uplink();
  Uplink(const Uplink&) = delete;
  Uplink& operator=(const Uplink&) = delete;
  ~Uplink() = default;

  pollfd input_event() const;
  pollfd output_event() const;
  // Call when input_event has fired.
  std::vector<Body> receive();
  void send(Body body);
  // Whole frames, from a child.
  void forward(std::string_view frames);
  void flush();
  void flush_for(Seconds limit);

  std::size_t backlog() const { return outgoing_.size(); }
  bool is_closed() const { return closed_; }
  // The viewer has closed the stream, or has not been heard for `orphan_seconds`.
  bool is_abandoned(Seconds orphan_seconds) const;

 private:
  std::string node_ = own_node_name();
  std::vector<Body> received_;
  FrameReader reader_;
  std::string outgoing_;
  Seconds heard_at_ = steady_now();
  bool closed_ = false;
};

}  // namespace jobtop
