// Descriptors, timers and signals, over Boost.Asio. Handlers run only inside run_once and run_until.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>

#include "common/base/units.hpp"

namespace jobtop {

// Its handler is called for as long as it is held. It must go before its descriptor is closed.
using Subscription = std::shared_ptr<void>;

inline constexpr Seconds kForever = 1e9;

class EventLoop {
 public:
  EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  // Gives abandoned children a moment to end.
  ~EventLoop();

  Subscription when_readable(int descriptor, std::function<void()> handler);
  Subscription when_writable(int descriptor, std::function<void()> handler);
  Subscription every(Seconds period, std::function<void()> handler);
  Subscription on_signal(int number, std::function<void()> handler);

  // Waits for one event or `limit`, then handles what else is ready, for a few milliseconds at most.
  void run_once(Seconds limit);
  // False if the time ran out, or we were told to stop.
  bool run_until(const std::function<bool()>& is_done, Seconds limit = kForever);

  // The signal that asked jobtop to end, or 0.
  int stop_signal() const;
  // Throws Interrupted if there was one.
  void check_stop() const;
  // A child that nobody waits for any more.
  void abandon(pid_t child);

 private:
  struct Core;
  std::unique_ptr<Core> core_;
};

struct Interrupted {
  int signal = 0;
};

}  // namespace jobtop
