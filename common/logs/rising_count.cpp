#include "common/logs/rising_count.hpp"

#include <algorithm>
#include <span>

namespace jobtop {
namespace {

using Points = std::span<const CountSeries::Point>;

double rate_of(Points points) {
  return (points.back().done - points.front().done) / (points.back().time - points.front().time);
}

bool rates_agree(double one, double other) { return std::max(one, other) <= 1.3 * std::min(one, other); }

// Needs three points. The halves share the middle one.
std::pair<Points, Points> halves_of(Points points) {
  const auto middle = (points.front().time + points.back().time) / 2;
  std::size_t index = 1;
  while (index + 2 < points.size() && points[index].time < middle) ++index;
  return {points.first(index + 1), points.subspan(index)};
}

bool is_even(Points points) {
  if (points.size() < 4) return false;
  const auto [early, late] = halves_of(points);
  return rates_agree(rate_of(early), rate_of(late));
}

}  // namespace

void CountSeries::add(Point point, bool follows) {
  constexpr std::size_t kMostPoints = 48;
  // Clocks are coarse, so it is the first value at each time that marks it.
  constexpr Seconds kLeastGap = 1e-3;
  if (!points_.empty()) {
    const auto gap = point.time - last().time;
    if (gap < kLeastGap && points_.size() == 1) done_at_once_ = std::max(done_at_once_, point.done - last().done);
    if (gap < kLeastGap || point.done <= last().done) return;
    // What was done at the start in a fraction of the time of the rest has only been skipped.
    const auto later_rate = (point.done - last().done - done_at_once_) / gap;
    if (points_.size() == 1 && later_rate > 0 && done_at_once_ > 1 + 3 * later_rate) {
      points_.front().done += done_at_once_;
    }
    if (follows) {
      longest_gap = std::max(longest_gap, gap);
      covered += gap;
    }
    if (since_kept_ % stride_ != 0) points_.pop_back();
    ++since_kept_;
  }
  points_.push_back(point);
  if (points_.size() <= kMostPoints) return;
  for (std::size_t index = 1; 2 * index < points_.size(); ++index) points_[index] = points_[2 * index];
  points_.resize(kMostPoints / 2 + 1);
  stride_ *= 2;
  since_kept_ = 0;
}

CountSeries CountSeries::within(Seconds age) const {
  auto recent = *this;
  std::erase_if(recent.points_, [&](const Point& point) { return point.time < last().time - age; });
  return recent;
}

Pace CountSeries::pace() const {
  if (points_.size() < 4) return {rate_of(points_)};
  const auto [early, late] = halves_of(points_);
  if (is_even(points_)) return {rate_of(points_), std::max(rate_of(early), rate_of(late))};
  // It has warmed up or slowed down, so the later half tells more of the rest.
  return {rate_of(late), is_even(late) ? std::optional(std::max(rate_of(points_), rate_of(late))) : std::nullopt};
}

bool RisingCount::follow_resumed_run(double done, std::optional<Seconds> own_clock) {
  constexpr std::size_t kLeastLowerValues = 3;
  if (done >= done_ || (!lower_run_.empty() && done < lower_run_.back())) lower_run_.clear();
  if (done < done_ && (lower_run_.empty() || done > lower_run_.back())) lower_run_.push_back(done);
  const bool has_new_clock = own_clock && own_.size() > 0 && *own_clock < own_.last().time / 2 && done > done_ / 2;
  if (lower_run_.size() < kLeastLowerValues && !has_new_clock) return false;
  const auto values = lower_run_.empty() ? std::vector{done} : lower_run_;
  const bool has_restarted = has_restarted_;
  *this = {values.front(), true};
  has_restarted_ = has_restarted;
  for (const auto value : values) note(value, value == done ? own_clock : std::nullopt);
  return true;
}

bool RisingCount::note(double done, std::optional<Seconds> own_clock) {
  if (done < done_ && done <= done_ / 2 && done_ - done >= 2 * step_) {
    const auto rises = rises_;
    const auto gaps = std::pair(best_series().longest_gap, best_series().covered);
    *this = {done, false};
    rises_ = rises;
    std::tie(seen_.longest_gap, seen_.covered) = gaps;
    has_restarted_ = true;
  }
  if (follow_resumed_run(done, own_clock)) return true;
  const bool rises = done > done_;
  if (rises) {
    if (follows_) step_ = done - done_;
    if (first_step_ == 0) first_step_ = step_;
    done_ = done;
    ++rises_;
  }
  if (own_clock && done == done_) own_.add({*own_clock, done}, follows_);
  follows_ = follows_ || rises;
  return rises;
}

void RisingCount::date(Seconds time) { seen_.add({time, done_}, true); }

std::optional<Seconds> RisingCount::time() const {
  return seen_.size() > 0 && seen_.last().done == done_ ? std::optional(seen_.last().time) : std::nullopt;
}

std::optional<Pace> RisingCount::pace(Seconds lifetime, bool may_be_resumed, Seconds still_for) const {
  // Lines tell their time in whole seconds.
  constexpr Seconds kLeastSpan = 10;
  constexpr Seconds kLongWatch = 60;
  // After this long, start-up is taken to be a small part of a program's life.
  constexpr Seconds kLongLife = 600;
  constexpr std::uint32_t kLeastRises = 4;
  constexpr double kMostUnevenness = 2;
  if (const auto own = own_.within(lifetime + 2); own.span() >= kLeastSpan) return own.pace();
  if (seen_.span() >= kLongWatch && seen_.size() > kLeastRises) return seen_.pace();

  const auto watched = seen_.span() >= 1 ? std::optional(seen_.pace()) : std::nullopt;
  const auto in_life = (done_ - std::max(0.0, first_ - first_step_)) / std::max(lifetime, 1.0);
  // Work that an earlier run has done makes a life look faster than what can be seen now.
  const bool is_contradicted =
      watched ? in_life > kMostUnevenness * watched->per_second : still_for > 1 + 2 * kMostUnevenness * step_ / in_life;
  const bool knows_life = is_from_start_ && !may_be_resumed && rises_ >= 2 && lifetime >= 1 && !is_contradicted;
  const auto over_life = knows_life ? in_life : 0;
  const auto if_steady = [&](bool is_steady, double rate) {
    return is_steady && rises_ >= kLeastRises ? std::optional(std::max(rate, over_life)) : std::nullopt;
  };
  if (!watched) return knows_life ? std::optional(Pace{over_life, if_steady(lifetime >= kLongLife, 0)}) : std::nullopt;
  if (rates_agree(over_life, watched->per_second)) {
    // In a short life, start-up weighs more than chance does in a few steps.
    const bool is_young = lifetime < kLongWatch && seen_.size() >= 3;
    return Pace{is_young ? std::max(over_life, watched->per_second) : over_life,
                if_steady(lifetime >= kLeastSpan, watched->per_second)};
  }
  // A few seconds of uneven steps say less than a whole life.
  if (knows_life && !watched->fastest) return Pace{over_life};
  return Pace{watched->per_second,
              if_steady(watched->fastest && seen_.span() >= kLeastSpan, watched->fastest.value_or(0))};
}

}  // namespace jobtop
