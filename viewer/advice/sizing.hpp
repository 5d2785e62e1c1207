// The one place that decides what a job should ask for. A figure changes only where the evidence bounds the need, and
// where the job's partition and nodes can grant it.
#pragma once

#include "viewer/advice/next_request.hpp"
#include "viewer/model/job.hpp"

namespace jobtop {

// What became of the need for more of something.
struct Raise {
  bool is_granted = false;
  // Sentences: what shows the need, and what to do where no option can be given. Both are empty without a need.
  std::string measurement;
  std::string way_out;

  bool is_refused() const { return !is_granted && !measurement.empty(); }
  std::string without_option() const { return way_out.empty() ? measurement : measurement + " " + way_out; }
};

// A figure is unknown where nothing can be advised.
struct Sizing : NextRequest {
  // The highest known on any node.
  std::optional<Bytes> peak_bytes;
  Raise more_memory;
  Raise more_cpus;
  Raise more_time;
  // For a step whose own limit is too low, where the job's suffices.
  std::optional<Bytes> step_bytes;
  // In the scheduler's words, and only what changes: the options for memory and CPUs, the one for time, and both.
  std::string space_options;
  std::string time_option;
  std::string options;
  // What it rests on, in sentences.
  std::vector<std::string> basis;
};

Sizing size_job(const JobState& state);
// One request for all of an array's tasks.
Sizing size_array(const std::vector<const JobState*>& tasks);

// The options with which the job would hold only those of its nodes or GPUs that work; empty if none are safe.
std::string options_for_fewer(const JobInfo& job, const Sizing& sizing, const Need& need);

// A round figure with room to spare.
Bytes memory_to_request(Bytes needed);

}  // namespace jobtop
