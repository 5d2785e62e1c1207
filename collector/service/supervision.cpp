#include "collector/service/supervision.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <utility>

namespace jobtop {

void Supervision::leave(Goodbye goodbye) {
  if (!std::exchange(is_over_, true)) goodbye_ = std::move(goodbye);
}

void Supervision::hear(const Body& order, Seconds now) {
  heard_at_ = now;
  if (const auto* configure = std::get_if<Configure>(&order)) configuration_ = *configure;
}

bool Supervision::take_turn_to_start(Seconds now) {
  if (!configuration_ || started_at_ || now < restart_at_ || is_over_) return false;
  started_at_ = now;
  return true;
}

void Supervision::note_collector_end(int status, Seconds now) {
  constexpr int kMostRestarts = 5;
  constexpr Seconds kProvenAfter = 60;
  constexpr int kSignalled = 128;
  // With a status of its own, it has said goodbye itself.
  is_over_ = is_over_ || status < kSignalled;
  restarts_ = now - std::exchange(started_at_, std::nullopt).value_or(now) > kProvenAfter ? 1 : restarts_ + 1;
  restart_at_ = now + restarts_;
  if (restarts_ <= kMostRestarts) return;
  leave(
      {ExitReason::kFailed, fmt::format("its collector was killed by {} again and again; the job may be out of memory",
                                        signal_name(status - kSignalled))});
}

std::optional<Seconds> Supervision::room_due_at() const {
  return configuration_ ? std::optional(room_due_at_) : std::nullopt;
}

// The less room there is, the sooner we look again, so that we are gone before a growing job needs our memory.
void Supervision::note_room(const std::optional<MemoryLimit>& limit, Seconds now) {
  constexpr double kFastestGrowth = 500.0 * kMiB;
  const auto room = limit ? static_cast<double>(limit->headroom()) : kFastestGrowth;
  room_due_at_ = now + std::clamp(room / kFastestGrowth, 0.01, 1.0);
  if (limit && configuration_ && limit->headroom() < configuration_->memory_reserve) {
    leave({ExitReason::kLowMemory, "", limit});
  }
}

void Supervision::note_time(Seconds now) {
  if (now - heard_at_ <= (configuration_ ? configuration_->orphan_seconds : Configure().orphan_seconds)) return;
  leave({ExitReason::kFailed, "its collector heard nothing from jobtop for too long, and left"});
}

}  // namespace jobtop
