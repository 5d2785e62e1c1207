// One process of the job, as measured over an interval. An empty optional is a figure that could not be read.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <array>
#include <variant>
#include "common/base/id_set.hpp"
#include "common/base/units.hpp"

namespace jobtop {

using Pid = std::int32_t;
using Rank = std::uint32_t;

// PIDs are reused, so a process is known by its start time too.
struct ProcessId {
  Pid pid = 0;
  std::uint64_t start_ticks = 0;
  auto operator<=>(const ProcessId&) const = default;
};

// What gave a process its rank. The numbers are stored in recordings.
enum class RankSource : std::uint8_t { kNone, kScheduler, kOpenMpi, kHydra, kTorch, kPMatlab, kOther, kIntelMpi };
inline constexpr RankSource kLastRankSource = RankSource::kIntelMpi;

struct Variable {
  std::string name;
  std::string value;
  bool operator==(const Variable&) const = default;
};

// What is fixed when a process execs. Shared, because it is large and every sample repeats it.
struct Program {
  std::string command;
  std::string directory;
  // Only those that affect placement; nothing else of the environment leaves the collector.
  std::vector<Variable> variables;
  // taskset or the like, when the shell that started the process names one in $_.
  std::string started_through;

  std::optional<std::string_view> variable(std::string_view name) const;
  bool operator==(const Program&) const = default;
};
const std::shared_ptr<const Program>& unknown_program();

struct ThreadState {
  Pid tid = 0;
  std::string name;
  char state = '?';
  std::optional<Percent> cpu_percent;
  // Runnable, but waiting for a CPU.
  std::optional<Percent> wait_percent;
  CpuSet affinity;
  std::optional<std::uint32_t> last_cpu;
  std::string wchan;

  // The CPU time that the thread would use if it never had to wait.
  Percent demand() const { return cpu_percent.value_or(0) + wait_percent.value_or(0); }
};

// Threads that want this much CPU are reported one by one.
inline constexpr Percent kBusyThreadDemand = 5;
inline constexpr std::string_view kOutsideStep = "outside";

struct ProcessState {
  ProcessId id;
  Pid ppid = 0;
  // "0", "batch", kOutsideStep; empty without a scheduler.
  std::string step;
  std::optional<Rank> rank;
  RankSource rank_source = RankSource::kNone;
  // Tells apart ranks of equal number that different launches started.
  std::uint32_t launch_id = 0;
  // Of the processes that share a rank (a wrapper, the application, its children), the one that does the work.
  bool leads_rank = false;
  std::string name;
  std::shared_ptr<const Program> program = unknown_program();
  char state = '?';
  std::uint32_t thread_count = 0;
  CpuSet affinity;
  std::optional<std::uint32_t> last_cpu;
  std::optional<Percent> cpu_percent;
  std::optional<Percent> wait_percent;
  std::optional<Bytes> rss_bytes;
  std::optional<Bytes> anonymous_bytes;
  std::optional<Bytes> peak_rss_bytes;
  std::optional<Bytes> swap_bytes;
  std::optional<float> read_bytes_per_second;
  std::optional<float> write_bytes_per_second;
  std::optional<float> major_faults_per_second;
  Seconds age = 0;
  // Over its whole life.
  Seconds cpu_time = 0;
  // How long the main thread has been seen not to run at all.
  Seconds still_for = 0;
  // Looked up only once a process is still, in state D or viewed.
  std::string wchan;
  // Looked up only for ranks.
  bool uses_mpi = false;
  bool uses_mvapich = false;
  // The busy ones; all of them for a process that the user is looking at.
  std::vector<ThreadState> threads;

  Percent demand() const { return cpu_percent.value_or(0) + wait_percent.value_or(0); }
  float io_bytes_per_second() const { return read_bytes_per_second.value_or(0) + write_bytes_per_second.value_or(0); }
  bool is_outside() const { return step == kOutsideStep; }
};

enum class FigureUnit : std::uint8_t { kPercent, kBytes };
enum class Averaging : std::uint8_t { kLast, kMean };

// How a figure is stored, averaged and shown.
struct Figure {
  std::variant<std::optional<float> ProcessState::*, std::optional<Bytes> ProcessState::*> member;
  Averaging averaging = Averaging::kLast;
  // Empty if JSON does not have it.
  std::string_view json_key;
  // As in viewer/report/columns.hpp; the name is empty if there is no column.
  struct {
    std::string_view name;
    std::string_view title;
    std::string_view meaning;
    int width = 0;
    int dispensability = 0;
    FigureUnit unit = FigureUnit::kPercent;
  } column;
  // Null unless each thread has one too.
  std::optional<float> ThreadState::*of_thread = nullptr;

  std::optional<double> of(const ProcessState& process) const;
};

// Recordings hold them in this order, so a new one goes last.
inline constexpr std::array kFigures{
    Figure{&ProcessState::cpu_percent,
           Averaging::kMean,
           "cpu_percent",
           {"cpu", "CPU%", "CPU time; 100 is one CPU", 5, 0},
           &ThreadState::cpu_percent},
    Figure{&ProcessState::wait_percent,
           Averaging::kMean,
           "wait_percent",
           {"wait", "WAIT%", "ready to run, but waiting for a CPU", 6, 1},
           &ThreadState::wait_percent},
    Figure{&ProcessState::rss_bytes,
           Averaging::kLast,
           "rss_bytes",
           {"res", "RES", "resident memory", 5, 2, FigureUnit::kBytes}},
    Figure{&ProcessState::anonymous_bytes},
    Figure{&ProcessState::peak_rss_bytes},
    Figure{&ProcessState::swap_bytes,
           Averaging::kLast,
           "swap_bytes",
           {"swap", "SWAP", "memory swapped out", 5, 9, FigureUnit::kBytes}},
    Figure{&ProcessState::read_bytes_per_second,
           Averaging::kMean,
           "read_bytes_per_second",
           {"read", "READ/s", "bytes read from files and pipes", 7, 9, FigureUnit::kBytes}},
    Figure{&ProcessState::write_bytes_per_second,
           Averaging::kMean,
           "write_bytes_per_second",
           {"write", "WRITE/s", "bytes written to files and pipes", 8, 9, FigureUnit::kBytes}},
    Figure{&ProcessState::major_faults_per_second, Averaging::kMean},
};

// mpirun, its like and their daemons, which inherit rank variables without being ranks.
bool is_launcher_name(std::string_view name);
// Shells and the like, which start a rank's real program.
bool is_wrapper_name(std::string_view name);
// taskset, numactl and the like.
bool is_pinning_tool(std::string_view name);

// "rank 3 (wave)", "python3 (PID 52)".
std::string describe(const ProcessState& process);
// "SIGSEGV".
std::string signal_name(int number);

}  // namespace jobtop
