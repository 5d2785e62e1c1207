// The request that would fit a job, and how much of its own an ended job used.
#pragma once

#include "common/advice/scheduler_advice.hpp"
#include "common/model/job.hpp"

namespace jobtop {

// A figure is unknown where nothing can be advised.
struct Sizing : NextRequest {
  // The highest known on any node.
  std::optional<Bytes> peak_bytes;
  // The most that a node has held.
  std::uint32_t held_node_gpus = 0;
  // In the scheduler's words; empty without one.
  std::string options;
  // What it rests on, in sentences.
  std::vector<std::string> basis;
};

Sizing size_job(const JobState& state);
// One request for all of an array's tasks. Those that wait are taken to be like the others, except in their time.
Sizing size_array(const std::vector<const JobState*>& tasks);

// Shares of what the job held.
struct Efficiency {
  std::optional<Seconds> cpu_time;
  std::optional<Percent> cpu_percent;
  std::optional<Percent> memory_percent;
  std::optional<Percent> time_percent;
};
// Nothing until the job has ended.
std::optional<Efficiency> efficiency_of(const JobState& state);

// Raw lines, for the text report and the page.
std::vector<std::string> sizing_lines(const JobState& state);

}  // namespace jobtop
