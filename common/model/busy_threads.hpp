// The threads that do a job's work, and how they fare. Parked and polling threads are none of them.
#pragma once

#include "common/model/node.hpp"

namespace jobtop {

using Processes = std::vector<const ProcessState*>;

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

// "CPU 0", "CPUs 0-1".
inline std::string name_cpus(const CpuSet& cpus) { return (cpus.size() == 1 ? "CPU " : "CPUs ") + cpus.abridged(); }

}  // namespace jobtop
