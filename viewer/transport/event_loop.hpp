// Descriptors, timers, signals and children, over Boost.Asio. Handlers run only inside run_once and run_until.
#pragma once

#include <sys/types.h>

#include "viewer/transport/clock.hpp"

namespace jobtop {

class EventLoop : public Clock {
 public:
  EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  // Gives abandoned children a moment to end.
  ~EventLoop() override;

  Seconds now() const override;
  Seconds wall_time() const override;
  Subscription after(Seconds delay, std::function<void()> handler) override;
  // With the status as a shell reports it. The child is reaped even if the subscription is dropped.
  Subscription when_exited(pid_t child, std::function<void(int)> handler);
  // These two must go before their descriptor is closed.
  Subscription when_readable(int descriptor, std::function<void()> handler);
  Subscription when_writable(int descriptor, std::function<void()> handler);
  Subscription every(Seconds period, std::function<void()> handler);
  Subscription on_signal(int number, std::function<void()> handler);

  // Waits for one event or `limit`, then handles what else is ready, for a few milliseconds at most.
  void run_once(Seconds limit);
  // `is_done` is asked after each event. False if the time ran out, or we were told to stop.
  bool run_until(const std::function<bool()>& is_done, Seconds limit = kForever);

  // The signal that asked jobtop to end, or 0.
  int stop_signal() const;
  // Throws Interrupted if there was one.
  void check_stop() const;

 private:
  struct Core;
  std::unique_ptr<Core> core_;
};

struct Interrupted {
  int signal = 0;
};

}  // namespace jobtop
