// What a rule needs done, in the words of a scheduler. In each text {} stands for the figures that its comment names.
#pragma once

#include <fmt/format.h>

#include <string>

#include "common/model/scheduler.hpp"

namespace jobtop {

struct SchedulerAdvice {
  std::string_view name;
  std::string_view cancel_command;
  // What takes its options, with a blank after it.
  std::string_view submit_command;
  // Where no option can be given.
  std::string_view more_memory = "Ask for more memory.";
  // The step, the amount.
  std::string_view more_step_memory;
  std::string_view more_nodes_for_memory;
  // How many.
  std::string_view more_cpus;
  // The options that multiply to the CPUs of a node.
  std::string_view fewer_cpus_options;
  // How many they are.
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
  std::string_view continue_job = "run kill -CONT on them, or send it from the screen with k.";
  // The job's id and its new limit; what an administrator runs.
  std::string_view extend_job;
  std::string_view past_oom_evidence;
  // A job that asks for memory by the CPU has this variable.
  std::string_view memory_per_cpu_variable;

  // How a job ends that has passed its limit.
  std::string_view killed_for_memory;
  // What it runs, and whose exit status is the job's.
  std::string_view script = "its batch script";
  // A sentence, where a script's SIGKILL may have been the scheduler's.
  std::string_view unexplained_kill;
  // Whether the CPU time in its accounts lacks ranks that a launcher has started over ssh.
  bool accounts_miss_ssh = false;
  // A sentence on what its options for memory and CPUs cannot stand beside.
  std::string_view options_caveat;
  // Its accounts say what a job may ask for, so nothing more is advised until they have.
  bool tells_limits = false;
};

const SchedulerAdvice& advice_for(SchedulerKind scheduler);

template <class... Figures>
std::string format_advice(std::string_view advice, const Figures&... figures) {
  return fmt::format(fmt::runtime(advice), figures...);
}

}  // namespace jobtop
