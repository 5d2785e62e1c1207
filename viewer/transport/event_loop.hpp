// Descriptors, timers, signals and children, over Boost.Asio. Handlers run only inside run_once and run_until.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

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

  // The same loop, but every Subprocess on it runs as `user`. It lives as long as this one.
  EventLoop& for_user(uid_t user);
  std::optional<uid_t> child_user() const { return child_user_; }

  // The signal that asked jobtop to end, or 0.
  int stop_signal() const;
  // Throws Interrupted if there was one.
  void check_stop() const;

 private:
  struct Core;
  EventLoop(std::shared_ptr<Core> core, uid_t child_user) : core_(std::move(core)), child_user_(child_user) {}

  std::shared_ptr<Core> core_;
  std::optional<uid_t> child_user_;
  std::map<uid_t, std::unique_ptr<EventLoop>> for_users_;
};

struct Interrupted {
  int signal = 0;
};

}  // namespace jobtop
