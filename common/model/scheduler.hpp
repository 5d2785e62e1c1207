#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace jobtop {

// The numbers of both are stored in recordings.
enum class SchedulerKind : std::uint8_t { kNone, kSlurm, kPbs, kGridEngine, kFlux, kLsf };
inline constexpr SchedulerKind kLastSchedulerKind = SchedulerKind::kLsf;
// As --scheduler and the setting have them, in that order.
inline constexpr std::array<std::string_view, 6> kSchedulerWords{"auto", "slurm", "pbs", "sge", "flux", "lsf"};

enum class JobPhase : std::uint8_t { kPending, kRunning, kSuspended, kEnding, kEnded };

// For a step that holds none of the job's GPUs: their numbers on each node, as in "n[1-2]=0-3;n3=1".
inline constexpr std::string_view kGpusVariable = "JOBTOP_GPUS";

}  // namespace jobtop
