// What a node's rules need to remember: how long things have lasted, and the course of memory.
#pragma once

#include <map>

#include "common/model/report.hpp"
#include "common/rules/memory_trend.hpp"

namespace jobtop {

// How long a condition has held without a break.
class Streak {
 public:
  void note(bool holds, Seconds interval) { duration_ = holds ? duration_ + interval : 0; }
  Seconds duration() const { return duration_; }

 private:
  Seconds duration_ = 0;
};

// A rank's processes, taken together.
struct RankActivity {
  const ProcessState* leader = nullptr;
  Percent cpu_percent = 0;
  Percent demand = 0;
  float io_bytes_per_second = 0;
  // Any of them in state T, t or D.
  const ProcessState* held = nullptr;
};
using RankKey = std::pair<std::uint32_t, Rank>;
std::map<RankKey, RankActivity> rank_activities(const NodeState& node);

// CPU time used, and waited for, by the whole job.
Percent job_demand(const NodeState& node);
// The allocated physical cores that `demand` leaves unused.
std::uint32_t unused_cores(const NodeState& node, Percent demand);
// Reading or writing at a rate that only moving files reaches.
bool is_staging(const NodeState& node);

class NodeHistory {
 public:
  struct Quiet {
    IdleState how = IdleState::kSlow;
    // In this way, and in any way.
    Seconds same_way_for = 0;
    Seconds quiet_for = 0;
  };
  struct Blocked {
    Seconds duration = 0;
    // Of which without any progress.
    Streak motionless;
  };

  // `sample` is the latest interval alone, `recent` the average that rules judge.
  void note(const NodeState& sample, const NodeState& recent, float idle_cores_percent);

  MemoryTrend memory;
  std::map<RankKey, Quiet> quiet_ranks;
  // Processes in state D.
  std::map<ProcessId, Blocked> blocked;
  // By GPU id.
  std::map<std::string, Streak> idle_gpus;
  Streak empty;
  Streak inactive;
  Streak spinning;
  Streak many_idle_cores;
  Seconds watched_for = 0;
  bool ever_had_processes = false;

 private:
  void note_ranks(const NodeState& sample);

  Bytes spinning_memory_ = 0;
};

}  // namespace jobtop
