// Time, for whatever must be tested without waiting for it.
#pragma once

#include <functional>
#include <memory>

#include "common/base/units.hpp"

namespace jobtop {

// Its handler is called only for as long as it is held, and never from within the call that made it.
using Subscription = std::shared_ptr<void>;

inline constexpr Seconds kForever = 1e9;

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Seconds now() const = 0;
  // Since 1970.
  virtual Seconds wall_time() const = 0;
  // Once.
  virtual Subscription after(Seconds delay, std::function<void()> handler) = 0;
};

// Calls its handler once at the earliest of the times that it is given.
class Alarm {
 public:
  Alarm(Clock& clock, std::function<void()> handler) : clock_(clock), handler_(std::move(handler)) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() = default;

  void ring_by(Seconds time) {
    if (timer_ && due_at_ <= time) return;
    due_at_ = time;
    timer_ = clock_.after(time - clock_.now(), [this] {
      timer_.reset();
      handler_();
    });
  }
  Seconds due_at() const { return due_at_; }

 private:
  Clock& clock_;
  std::function<void()> handler_;
  Subscription timer_;
  Seconds due_at_ = 0;
};

}  // namespace jobtop
