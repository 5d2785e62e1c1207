// What a job holds, and the most that it is known to have needed.
#pragma once

#include "common/model/report.hpp"

namespace jobtop {

// As its scheduler says; for a pending job, what it asks for. A count of 0 is unknown.
struct HeldResources {
  std::uint32_t nodes = 0;
  std::uint32_t tasks = 0;
  std::uint32_t cpus = 0;
  std::uint32_t gpus = 0;
  // On each node.
  std::optional<Bytes> memory_bytes;
  // It is made of several requests, so no single one describes it.
  bool has_parts = false;
  // As in MemoryLimit, on the node that has most; memory_bytes is that node's.
  std::uint32_t memory_parts = 1;
  bool limits_address_space = false;
  // What a new request must repeat: PBS's select, Grid Engine's parallel environment, or Slurm's option for GPUs up to
  // their number.
  std::string form;
};

// How a job has worded its request, which the next one must keep to. A count of 0 is unknown.
struct RequestForm {
  CountedBy memory = CountedBy::kUnknown;
  // For each CPU or GPU, where it is counted so.
  Bytes cpu_bytes = 0;
  Bytes gpu_bytes = 0;
  // For each GPU, where they are counted so.
  std::uint32_t gpu_cpus = 0;
  // It may hold more, since it gets whole cores.
  std::uint32_t cpus = 0;
  std::uint32_t tasks = 0;
  // How closely the scheduler may pack it next time.
  std::uint32_t least_nodes = 0;
  std::uint32_t most_node_tasks = 0;
  std::uint32_t most_node_cpus = 0;
  // That its partition, QOS and account allow.
  std::optional<Seconds> longest_time;
  std::uint32_t partition_least_nodes = 0;
  // Whether it adds to its log, where it would otherwise empty it first; nothing if its options are unknown.
  std::optional<bool> appends_to_log;
};

// From its scheduler's accounts.
struct AccountedUsage {
  // Of the steps that have ended.
  std::optional<Seconds> cpu_time;
  // On the fullest node.
  std::optional<Bytes> peak_bytes;
  bool may_include_cache = true;
  // Between the readings of which that is the highest.
  Seconds sampling_period = 0;
  // In any one step.
  std::uint32_t most_tasks = 0;
  // Why there are no figures.
  std::string problem;
  // The most that the scheduler grants on the job's first node.
  std::optional<Bytes> grantable_bytes;
  // The highest of any one task.
  Bytes task_peak_bytes = 0;
  RequestForm request;
  // As grantable_bytes.
  std::optional<std::uint32_t> grantable_cpus;
  // What no node can have passed. Readings that are taken now and then give no such bound.
  std::optional<Bytes> bound_bytes;
  bool has_failed_step = false;
  // A step that was killed for memory under a limit of its own, and that limit on a node.
  std::string killed_step;
  Bytes killed_step_bytes = 0;

  // Takes the form of the request and its limits from an earlier answer, where this one lacks them.
  void keep_request_of(const AccountedUsage& earlier);
};

// The most that one node has shown while it was watched.
struct NodeDemand {
  std::optional<Bytes> peak_bytes;
  PeakSource peak_source = PeakSource::kProcesses;
  // Busy, or waited for.
  float cpus = 0;
  std::uint32_t ranks = 0;
  // Those that work or are open, or may for all that can be read.
  std::uint32_t gpus = 0;
  // Its memory at the first sample, and that time on JobState's clock.
  std::optional<Bytes> first_bytes;
  Seconds first_at = 0;
  // The highest peak of a process.
  Bytes process_bytes = 0;

  void note(const NodeReport& report, Seconds time);
};

}  // namespace jobtop
