// Grid Engine's jobs, from the answers of qstat, qconf and qacct.
#pragma once

#include <boost/property_tree/ptree.hpp>

#include "viewer/scheduler/scheduler.hpp"

namespace jobtop {

using Xml = boost::property_tree::ptree;

// ScheduledJob::details.
struct GridEngineJob {
  std::string queue;
  // For each slot, as the job asked for it.
  std::optional<Bytes> address_space;
  // "maxvmem", the most on one node. That is RSS and swap in Son of Grid Engine, and address space in others.
  std::optional<Bytes> peak;
  // Whether the scheduler may have ended it.
  bool was_killed = false;
};

struct QueueLimits {
  std::optional<Seconds> time;
  std::optional<Bytes> address_space;
};

// Empty if the text is not XML, or the tree lacks that path.
Xml parse_xml(const std::string& text);
const Xml& child_of(const Xml& tree, const char* path);
const std::string& text_of(const Xml& tree, const char* path);

// An array's tasks share it.
std::uint64_t number_of(const ScheduledJob& job);

QueueLimits parse_queue_limits(std::string_view qconf_output);
void apply_limits(ScheduledJob& job, const QueueLimits& limits);

// `details` is the job's element of qstat -j.
std::vector<std::string> grid_engine_log_paths(const ScheduledJob& job, const Xml& details);
std::optional<Bytes> running_peak(const ScheduledJob& job, const Xml& details);
void explain_waiting(JobInfo& job, const Xml& details);

}  // namespace jobtop
