// Run time and run-queue wait of a process's threads, without reading most of them.
//
// One system call gives the CPU time of the whole process. As long as the threads known to be active account for all of
// it, the others are parked and need no reading. When they do not, every thread is read, so one that wakes is found in
// the same sample.
#pragma once

#include <map>

#include "collector/kernel/proc_files.hpp"

namespace jobtop {

struct SampleTime {
  Seconds now = 0;
  // Since the previous sample; 0 at the first.
  Seconds interval = 0;
};

// The part of `cpu_percent` that was spent in the kernel between two readings.
Percent system_part(Percent cpu_percent, const TaskStat& before, const TaskStat& after);

class ThreadMeter {
 public:
  struct Request {
    SampleTime time;
    // CPU time of the process since the last call; nothing if the process has no such clock.
    std::optional<std::uint64_t> ran_nanoseconds;
    // Wanted with every thread in full.
    bool viewed = false;
  };

  // Sets `process`'s wait_percent, switches, still_for and threads. Its id, name, state, affinity, age and
  // system_percent must be set.
  void measure(Kernel& kernel, const TaskStat& stat, const Request& request, ProcessState& process);

 private:
  struct Thread {
    KeptFile schedstat;
    KeptFile stat;
    std::optional<SchedulerTimes> times;
    Seconds read_at = 0;
    Seconds ran_at = 0;
    float switches_per_second = 0;
    // As last read, while it is listed.
    std::unique_ptr<TaskStat> last_stat;
    std::optional<Percent> cpu_percent;
    std::optional<Percent> wait_percent;

    Percent demand() const { return cpu_percent.value_or(0) + wait_percent.value_or(0); }
  };

  // Returns the run time since the thread was last read.
  static std::uint64_t read(Kernel& kernel, const ProcessState& process, Pid tid, Thread& thread, SampleTime time);
  void read_the_rest(Kernel& kernel, const ProcessState& process, const TaskStat& stat, SampleTime time);

  std::map<Pid, Thread> threads_;
  // Process time that no thread read so far accounts for.
  std::int64_t unexplained_nanoseconds_ = 0;
};

}  // namespace jobtop
