// The whole job at one moment: what screens, reports and recordings are made from.
#pragma once

#include "common/model/report.hpp"

namespace jobtop {

struct JobInfo {
  // As users write it: "123", "123_4". Empty without a scheduler.
  std::string id;
  std::string name;
  // Slurm's word, such as RUNNING.
  std::string state = "RUNNING";
  std::string reason;
  std::optional<Seconds> elapsed;
  std::optional<Seconds> time_limit;
  // By Slurm's record of the steps that have ended.
  bool had_oom_killed_step = false;
  // The words that name it to jobtop, where the id does not: "--pid 52".
  std::string target;

  std::optional<Seconds> time_left() const;
  // Running, or able to run again.
  bool is_alive() const;
  // "job 123", or the name of what is watched without a scheduler.
  std::string title() const;
};

enum class NodeStatus : std::uint8_t { kConnecting, kOk, kSilent, kLost, kEnded };
std::string_view name_of(NodeStatus status);

// A node's memory when it was fullest.
struct MemoryPeak {
  MemoryLimit limit;
  std::optional<Rank> growing_rank;
  float growth_bytes_per_second = 0;
};

struct Node {
  std::string name;
  NodeStatus status = NodeStatus::kConnecting;
  // Why it is lost.
  std::string note;
  // The last that arrived; null before the first.
  std::shared_ptr<const NodeReport> report;
  // On JobState's clock.
  Seconds reported_at = 0;
  // The latest for each rank that has gone.
  std::vector<RankExit> exits;
  std::optional<MemoryPeak> peak;
  // Set while jobtop stays away because the job needs the memory.
  std::optional<MemoryLimit> left_at_limit;

  bool is_live() const { return status == NodeStatus::kOk && report; }
};

// The numbers are stored in recordings, so a new cause goes last.
enum class EndCause : std::uint8_t {
  kUnknown,
  kCompleted,
  kSignal,
  kExitCode,
  kOutOfMemory,
  kTimeLimit,
  kCancelled,
  kPreempted,
  kNodeFailure,
  // It could not open its log.
  kNoOutput,
};
inline constexpr EndCause kLastEndCause = EndCause::kNoOutput;
std::string_view name_of(EndCause cause);

// How the job ended.
struct Postmortem {
  EndCause cause = EndCause::kUnknown;
  // The rank that went first, if one did.
  std::optional<Rank> rank;
  std::string node;
  std::string summary;
  // What was measured or read, apart from what is concluded from it.
  std::vector<std::string> known;
  std::vector<std::string> inferred;
  // Ranks that went as a consequence.
  RankSet dependent_ranks;
  std::string log_path;
  std::vector<std::string> log_lines;

  bool ended_badly() const { return cause != EndCause::kCompleted && cause != EndCause::kUnknown; }
};

struct JobState {
  // Since watching began.
  Seconds time = 0;
  // Since 1970.
  Seconds wall_time = 0;
  Seconds interval = 2;
  JobInfo job;
  std::vector<Node> nodes;
  std::vector<Finding> findings;
  // Trouble on jobtop's side, such as a controller that does not answer.
  std::string notice;
  // Frames that were sent and did not arrive whole.
  std::uint64_t lost_frames = 0;
  std::optional<Postmortem> postmortem;

  const Node* find(std::string_view name) const;
  // Those that do not report now.
  std::vector<std::string> absent_nodes() const;
  std::vector<std::string> log_paths() const;
};

}  // namespace jobtop
