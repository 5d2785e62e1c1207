// What a rule needs done, in the words of a scheduler. In each text {} stands for the figures that its comment names.
#pragma once

#include <fmt/format.h>

#include "common/model/scheduler.hpp"

namespace jobtop {

struct SchedulerAdvice {
  std::string_view name;
  std::string_view cancel_command;
  std::string_view memory_option;
  std::string_view larger_request;
  // The amount.
  std::string_view more_memory;
  // The step, the amount.
  std::string_view more_step_memory;
  std::string_view more_nodes_for_memory;
  // How many.
  std::string_view more_cpus;
  // The options that multiply to the CPUs of a node.
  std::string_view fewer_cpus_options;
  // How many.
  std::string_view fewer_gpus;
  // All nodes, those that work.
  std::string_view use_all_nodes;
  std::string_view only_first_node;
  // Their list.
  std::string_view avoid_nodes;
  std::string_view lacks_pmi;
  // "pmix" or "pmi2".
  std::string_view launch_with_pmi;
  std::string_view escape_cpu_neighbours;
  std::string_view escape_memory_neighbours;
  std::string_view count_whole_cores;
  std::string_view keep_inside_job;
  std::string_view step_is_held_up;
  // The MB for each; where CPUs are left, and where none is.
  std::string_view share_among_steps;
  std::string_view overlap_steps;
  std::string_view end_at_first_failure;
  // The job's id.
  std::string_view continue_job;
  std::string_view past_oom_evidence;
  // A job that asks for memory by the CPU has this variable.
  std::string_view memory_per_cpu_variable;
  // Options of a request. The amount for a node; nothing; how many; the time, as in "1-02:00:00".
  std::string_view request_memory;
  std::string_view request_one_task;
  std::string_view request_task_cpus;
  std::string_view request_time;
  // A sentence on what request_memory cannot stand beside.
  std::string_view request_memory_caveat;
};

const SchedulerAdvice& advice_for(SchedulerKind scheduler);

template <class... Figures>
std::string word(std::string_view advice, const Figures&... figures) {
  return fmt::format(fmt::runtime(advice), figures...);
}

}  // namespace jobtop
