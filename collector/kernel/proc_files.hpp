// Parsers for the files of /proc. Each gives nothing for text that is not what it expects.
#pragma once

#include <array>

#include "collector/kernel/kernel.hpp"

namespace jobtop {

// /proc/PID/stat, or a thread's.
struct TaskStat {
  std::string name;
  char state = '?';
  Pid ppid = 0;
  bool is_kernel_thread = false;
  std::uint64_t minor_faults = 0;
  std::uint64_t major_faults = 0;
  std::uint64_t cpu_ticks = 0;
  // Part of cpu_ticks.
  std::uint64_t system_ticks = 0;
  // Of children that it has waited for.
  std::uint64_t children_ticks = 0;
  std::uint32_t thread_count = 0;
  std::uint64_t start_ticks = 0;
  std::uint64_t address_space_bytes = 0;
  std::uint64_t rss_pages = 0;
  // Made of addresses that an exec changes.
  std::uint64_t image = 0;
  std::optional<std::uint32_t> last_cpu;
  // A zombie's, as waitpid gives it.
  std::optional<int> wait_status;
};
std::optional<TaskStat> parse_task_stat(std::string_view text);
std::optional<TaskStat> read_task_stat(Kernel& kernel, const std::string& path, KeptFile* kept = nullptr);
// The stat of that very process; nothing if it has gone, or its PID now means another.
std::optional<TaskStat> read_stat_of(Kernel& kernel, ProcessId process);

// The id under which /proc has the memory and cgroups of a process: a living thread's, once the main one has ended.
Pid living_thread_of(Kernel& kernel, Pid pid, const TaskStat& stat);

// The kernel function in which a task sleeps; empty if unknown.
std::string read_wchan(Kernel& kernel, const std::string& path);

struct SchedulerTimes {
  std::uint64_t run_nanoseconds = 0;
  std::uint64_t wait_nanoseconds = 0;
  std::uint64_t slices = 0;
};
// Nothing also for "0 0 0", which is what a kernel without the accounting writes.
std::optional<SchedulerTimes> parse_schedstat(std::string_view text);

// The number after `key` in lines of "key value" or "key: value kB"; kB become bytes.
std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key);

struct CpuTicks {
  std::uint32_t id = 0;
  std::uint64_t busy = 0;
  std::uint64_t idle = 0;
};
// The online CPUs of /proc/stat, sorted by id.
std::vector<CpuTicks> parse_cpu_ticks(std::string_view text);

struct LoadAverage {
  std::array<float, 3> load{};
  Pid last_pid = 0;
};
std::optional<LoadAverage> parse_load_average(std::string_view text);

// From a pressure file: the microseconds in which every task waited.
std::optional<std::uint64_t> parse_full_stall(std::string_view text);

// The value of `name` in a block of NUL-separated "NAME=value".
std::optional<std::string_view> environment_lookup(std::string_view block, std::string_view name);

}  // namespace jobtop
