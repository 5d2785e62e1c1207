#include "common/advice/scheduler_advice.hpp"

#include <cmath>

namespace jobtop {

extern const SchedulerAdvice kSlurmAdvice, kPbsAdvice, kGridEngineAdvice, kFluxAdvice, kLsfAdvice;

namespace {

constexpr SchedulerAdvice kWithoutScheduler{
    .name = "the scheduler",
    .more_nodes_for_memory = "Run fewer processes here, or use a machine with more memory.",
    .use_all_nodes = "Start the program on all {} nodes.",
    .only_first_node = "Everything runs on one node.",
    .avoid_nodes = "Meanwhile, run without {}.",
    .lacks_pmi = "its launcher gave it no PMI that it speaks",
    .launch_with_pmi = "a launcher that has {}",
    .escape_cpu_neighbours = "Stop or renice the other processes, or run on other CPUs.",
    .escape_memory_neighbours = "Stop other programs, or move to another machine.",
    .end_at_first_failure = "end them",
    .killed_for_memory = "the kernel killed a process of it for memory"};

}  // namespace

const SchedulerAdvice& advice_for(SchedulerKind scheduler) {
  // In the order of the enumeration.
  constexpr std::array<const SchedulerAdvice*, kSchedulerWords.size()> kAll{
      &kWithoutScheduler, &kSlurmAdvice, &kPbsAdvice, &kGridEngineAdvice, &kFluxAdvice, &kLsfAdvice};
  return *kAll.at(static_cast<std::size_t>(scheduler));
}

std::string memory_amount(Bytes bytes, std::uint32_t parts) {
  const auto divisor = std::max(1U, parts) * kMiB;
  const auto megabytes = (bytes + divisor - 1) / divisor;
  return megabytes % kKiB == 0 ? fmt::format("{}G", megabytes / kKiB) : fmt::format("{}M", megabytes);
}

std::string hours_and_minutes(Seconds time) {
  const auto minutes = static_cast<std::uint64_t>(std::ceil(time / 60));
  return fmt::format("{}:{:02}", minutes / 60, minutes % 60);
}

}  // namespace jobtop
