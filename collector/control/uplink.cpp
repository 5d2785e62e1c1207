#include "collector/control/uplink.hpp"

#include <unistd.h>

#include <csignal>
#include <utility>

#include "common/system/child.hpp"

namespace jobtop {

Uplink::Uplink() : reader_(false, {[this](Message&& message) { received_.push_back(std::move(message.body)); }}) {
  std::signal(SIGPIPE, SIG_IGN);
  set_non_blocking(STDOUT_FILENO);
}

pollfd Uplink::input_event() const { return {closed_ ? -1 : STDIN_FILENO, POLLIN, 0}; }
pollfd Uplink::output_event() const { return {outgoing_.empty() ? -1 : STDOUT_FILENO, POLLOUT, 0}; }

std::vector<Body> Uplink::receive() {
  if (const auto bytes = read_some(STDIN_FILENO)) {
    heard_at_ = steady_now();
    reader_.feed(*bytes);
  } else {
    closed_ = true;
  }
  return std::exchange(received_, {});
}

void Uplink::send(Body body) { forward(frame_of({node_, std::move(body)})); }

void Uplink::forward(std::string_view frames) {
  outgoing_ += frames;
  flush();
}

void Uplink::flush() {
  if (write_some(STDOUT_FILENO, outgoing_)) return;
  closed_ = true;
  outgoing_.clear();
}

void Uplink::flush_for(Seconds limit) {
  for (const auto deadline = steady_now() + limit; !outgoing_.empty() && steady_now() < deadline; flush()) {
    auto writable = output_event();
    wait_for_events({&writable, 1}, deadline - steady_now());
  }
}

bool Uplink::is_abandoned(Seconds orphan_seconds) const { return closed_ || steady_now() - heard_at_ > orphan_seconds; }

}  // namespace jobtop
