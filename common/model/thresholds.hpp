#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "common/model/finding.hpp"

namespace jobtop {

// The [findings] settings. config/jobtop.toml explains each and holds its default.
struct Thresholds {
  float window_seconds = 0;
  float wait_percent = 0;
  float critical_wait_percent = 0;
  float free_core_percent = 0;
  float throttled_percent = 0;
  float idle_cores_percent = 0;
  float idle_seconds = 0;
  float empty_node_seconds = 0;
  float sleeping_node_seconds = 0;
  float memory_percent = 0;
  float critical_memory_percent = 0;
  float memory_stall_percent = 0;
  float growth_seconds = 0;
  float odd_rank_seconds = 0;
  float slow_rank_seconds = 0;
  float stall_seconds = 0;
  float spin_seconds = 0;
  float gpu_memory_percent = 0;
  std::vector<FindingKind> silenced;

  bool is_silenced(FindingKind kind) const { return std::count(silenced.begin(), silenced.end(), kind) > 0; }
};

struct ThresholdField {
  std::string_view key;
  float Thresholds::*member;
  float least;
  float most;
};

inline constexpr float kWeekSeconds = 7 * 86400;
inline constexpr std::array<ThresholdField, 18> kThresholdFields{{
    {"window_seconds", &Thresholds::window_seconds, 1, 60},
    {"wait_percent", &Thresholds::wait_percent, 1, 100},
    {"critical_wait_percent", &Thresholds::critical_wait_percent, 1, 100},
    {"free_core_percent", &Thresholds::free_core_percent, 1, 100},
    {"throttled_percent", &Thresholds::throttled_percent, 1, 100},
    {"idle_cores_percent", &Thresholds::idle_cores_percent, 1, 100},
    {"idle_seconds", &Thresholds::idle_seconds, 1, kWeekSeconds},
    {"empty_node_seconds", &Thresholds::empty_node_seconds, 1, kWeekSeconds},
    {"sleeping_node_seconds", &Thresholds::sleeping_node_seconds, 1, kWeekSeconds},
    {"memory_percent", &Thresholds::memory_percent, 1, 100},
    {"critical_memory_percent", &Thresholds::critical_memory_percent, 1, 100},
    {"memory_stall_percent", &Thresholds::memory_stall_percent, 1, 100},
    {"growth_seconds", &Thresholds::growth_seconds, 3, 600},
    {"odd_rank_seconds", &Thresholds::odd_rank_seconds, 1, kWeekSeconds},
    {"slow_rank_seconds", &Thresholds::slow_rank_seconds, 1, kWeekSeconds},
    {"stall_seconds", &Thresholds::stall_seconds, 1, kWeekSeconds},
    {"spin_seconds", &Thresholds::spin_seconds, 1, kWeekSeconds},
    {"gpu_memory_percent", &Thresholds::gpu_memory_percent, 1, 100},
}};

}  // namespace jobtop
