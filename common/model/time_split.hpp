// Where the time of a rank, or of many, goes.
#pragma once

#include <array>
#include <string>

#include "common/base/units.hpp"

namespace jobtop {

// Recordings hold shares in this order.
enum class Activity : std::uint8_t { kComputing, kMpi, kKernel, kIo, kThreads, kSleep, kUnknown, kGpu };

struct ActivityName {
  Activity activity;
  // In JSON and CSV.
  std::string_view key;
  std::string_view words;
};
inline constexpr std::array<ActivityName, 8> kActivities{{{Activity::kComputing, "computing", "computing"},
                                                          {Activity::kMpi, "mpi", "MPI"},
                                                          {Activity::kKernel, "kernel", "kernel"},
                                                          {Activity::kIo, "io", "I/O"},
                                                          {Activity::kThreads, "threads", "waiting for threads"},
                                                          {Activity::kSleep, "sleep", "asleep"},
                                                          {Activity::kUnknown, "unknown", "unknown"},
                                                          {Activity::kGpu, "gpu", "waiting for the GPU"}}};

// The shares add up to 100. Waiting for a CPU counts for what the thread does when it has one.
struct TimeSplit {
  std::array<Percent, kActivities.size()> shares{};

  Percent& operator[](Activity activity) { return shares.at(static_cast<std::size_t>(activity)); }
  Percent operator[](Activity activity) const { return shares.at(static_cast<std::size_t>(activity)); }
};

class MeanSplit {
 public:
  void add(const TimeSplit& split, float weight = 1);
  // Nothing if none was added.
  std::optional<TimeSplit> mean() const;

 private:
  TimeSplit sum_;
  float weight_ = 0;
};

// Ranks that talk through gloo or NCCL have never heard of MPI.
std::string_view words_for(const ActivityName& name, bool has_only_collectives);
// "61% computing, 39% MPI": the largest first, and none under 1%.
std::string describe(const TimeSplit& split, bool has_only_collectives = false);

}  // namespace jobtop
