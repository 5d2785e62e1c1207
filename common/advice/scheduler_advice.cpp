#include "common/advice/scheduler_advice.hpp"

#include "common/advice/slurm_advice.hpp"

namespace jobtop {
namespace {

constexpr SchedulerAdvice kWithoutScheduler{
    .name = "the scheduler",
    .memory_option = "your scheduler",
    .larger_request = "more memory",
    .more_memory = "Ask your scheduler for more: {}.",
    .more_nodes_for_memory = "Run fewer processes here, or use a machine with more memory.",
    .use_all_nodes = "Start the program on all {} nodes, or use only {}.",
    .only_first_node = "Everything runs on one node.",
    .avoid_nodes = "Meanwhile, run without {}.",
    .lacks_pmi = "its launcher gave it no PMI that it speaks",
    .launch_with_pmi = "a launcher that has {}",
    .escape_cpu_neighbours = "Stop or renice the other processes, or run on other CPUs.",
    .escape_memory_neighbours = "Stop other programs, or move to another machine.",
    .end_at_first_failure = "end them",
    .continue_job = "run kill -CONT on them."};

}  // namespace

const SchedulerAdvice& advice_for(SchedulerKind scheduler) {
  return scheduler == SchedulerKind::kSlurm ? kSlurmAdvice : kWithoutScheduler;
}

}  // namespace jobtop
