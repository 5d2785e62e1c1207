#pragma once

#include <cstdint>

namespace jobtop {

// The numbers of both are stored in recordings.
enum class SchedulerKind : std::uint8_t { kNone, kSlurm };
inline constexpr SchedulerKind kLastSchedulerKind = SchedulerKind::kSlurm;

enum class JobPhase : std::uint8_t { kPending, kRunning, kSuspended, kEnding, kEnded };

}  // namespace jobtop
