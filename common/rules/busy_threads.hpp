// The threads that do a job's work, and how they fare. Parked and polling threads are none of them.
#pragma once

#include "common/rules/rule.hpp"

namespace jobtop {

struct Worker {
  const ProcessState* process = nullptr;
  const ThreadState* thread = nullptr;
};

// Workers taken together.
class BusyThreads {
 public:
  void add(const Worker& worker);
  // Those whose masks lie within `cpus`.
  BusyThreads within(const CpuSet& cpus) const;
  BusyThreads of(const ProcessState& process) const;

  const std::vector<Worker>& workers() const { return workers_; }
  Processes processes() const;
  // The most workers that one process has.
  std::size_t most_threads() const;
  const CpuSet& cpus() const { return cpus_; }
  Percent cpu_percent() const { return cpu_percent_; }
  // The share of their time that they wait, weighted by the work done, so that a helper that wakes, waits and does
  // nothing cannot raise it.
  Percent wait_share() const;
  // How many CPUs they would keep busy if none ever waited.
  float wanted_cpus() const;

 private:
  std::vector<Worker> workers_;
  CpuSet cpus_;
  Percent cpu_percent_ = 0;
  float weighted_wait_ = 0;
};

BusyThreads busy_threads_of(const NodeState& node);

// The smallest groups of CPUs that masks do not cross.
std::vector<CpuSet> connected_masks(const BusyThreads& threads);
// Each distinct mask and each connected group, the smallest first.
std::vector<CpuSet> candidate_masks(const BusyThreads& threads);

// Allocated cores on which nobody uses any hyperthread, apart from those that hold `taken`.
IdSet free_cores(const RuleInput& input, const CpuSet& taken);

// Why processes are confined as they are, and how to start them next time.
struct Advice {
  std::string cause;
  std::string remedy;
};
Advice explain_binding(const RuleInput& input, const BusyThreads& threads);
// What to ask srun for, to get that many whole cores. Whether hyperthreads count depends on the site and on the job.
std::size_t slurm_cpus_for(const NodeState& node, const ProcessState& process, std::size_t cores);
// How to give each process of `threads` whole cores of its own, with the launcher that started it.
std::string binding_remedy(const RuleInput& input, const BusyThreads& threads);

}  // namespace jobtop
