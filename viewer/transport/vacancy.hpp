// When to leave a node on which the job runs nothing, and when to look in again.
//
// A job may give such a node back, and Slurm then marks the job for any step that is on it. But each return is a new
// step, of which a job has a limited number, so both leaving and looking get rarer.
#pragma once

#include <algorithm>
#include <optional>

#include "common/base/units.hpp"

namespace jobtop {

class Vacancy {
 public:
  void note_sample(bool is_empty, Seconds now) {
    empty_since_ = is_empty ? std::optional(empty_since_.value_or(now)) : std::nullopt;
    if (is_empty) return;
    stay_ = std::clamp(left_at_ ? 3 * stay_ : stay_, kStayAfterWork, kLongestWait);
    left_at_.reset();
    pause_ = kFirstPause / 2;
  }
  bool is_time_to_leave(Seconds now) const {
    return empty_since_ && now - *empty_since_ >= (left_at_ ? kVisit : stay_);
  }
  void leave(Seconds now) {
    empty_since_.reset();
    left_at_ = now;
    pause_ = std::min(2 * pause_, kLongestWait);
  }

  // Also during a visit that has found nothing so far.
  bool has_left() const { return left_at_.has_value(); }
  // For a look although nothing is known to run there: if the job has started something somewhere, and if not.
  Seconds earliest_visit() const { return left_at_.value_or(0) + pause_; }
  Seconds latest_visit() const { return left_at_.value_or(0) + std::max(pause_, kRoutinePause); }

 private:
  static constexpr Seconds kVisit = 1.2;
  static constexpr Seconds kStayAfterWork = 4;
  static constexpr Seconds kFirstPause = 10;
  static constexpr Seconds kRoutinePause = 120;
  static constexpr Seconds kLongestWait = 600;

  std::optional<Seconds> empty_since_;
  std::optional<Seconds> left_at_;
  Seconds stay_ = kVisit;
  Seconds pause_ = kFirstPause / 2;
};

}  // namespace jobtop
