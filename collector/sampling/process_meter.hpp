// The figures of one process, from one sample to the next. Each file is read only when it can have changed.
#pragma once

#include <algorithm>

#include "collector/sampling/thread_meter.hpp"

namespace jobtop {

class ProcessMeter {
 public:
  ProcessMeter(ProcessId id, TaskStat stat) : id_(id), stat_(std::move(stat)) {}

  // Brings stat() up to date. False when the process has gone.
  bool refresh(Kernel& kernel, SampleTime time);
  // After refresh, in the same sample. Sets all that is measured, and nothing of what the process is.
  ProcessState measure(Kernel& kernel, SampleTime time, bool viewed);

  ProcessId id() const { return id_; }
  const TaskStat& stat() const { return stat_; }
  Seconds age(Seconds now) const {
    return std::max(0.0, now - static_cast<double>(id_.start_ticks) / ticks_per_second());
  }
  Seconds cpu_time() const;
  // With that of the children that it has waited for.
  Seconds family_cpu_time() const;
  // In the last interval.
  std::optional<Percent> cpu_percent() const { return cpu_percent_; }

 private:
  struct Memory {
    std::uint64_t read_at_rss_pages = 0;
    std::optional<Bytes> rss;
    std::optional<Bytes> anonymous;
    std::optional<Bytes> peak;
    std::optional<Bytes> swap;
  };
  struct Traffic {
    Seconds read_at = 0;
    std::optional<std::uint64_t> read;
    std::optional<std::uint64_t> written;
    std::optional<float> read_rate;
    std::optional<float> write_rate;
    std::optional<std::uint64_t> calls;
    std::optional<float> call_rate;
  };

  void read_memory(Kernel& kernel);
  void read_traffic(Kernel& kernel, SampleTime time);

  ProcessId id_;
  TaskStat stat_;
  KeptFile stat_file_;
  std::optional<std::uint64_t> clock_nanoseconds_;
  std::optional<std::uint64_t> ran_nanoseconds_;
  std::optional<Percent> cpu_percent_;
  std::optional<Percent> system_percent_;
  std::optional<float> minor_fault_rate_;
  std::optional<float> major_fault_rate_;
  bool refreshed_before_ = false;
  Memory memory_;
  Traffic traffic_;
  std::optional<Seconds> first_read_at_;
  std::string wchan_;
  ThreadMeter threads_;
};

}  // namespace jobtop
