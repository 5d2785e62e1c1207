#include "common/model/busy_threads.hpp"

#include <algorithm>
#include <set>

#include "common/model/average.hpp"

namespace jobtop {

void BusyThreads::add(const Worker& worker) {
  const auto& thread = *worker.thread;
  workers_.push_back(worker);
  cpus_ |= thread.affinity;
  cpu_percent_ += thread.cpu_percent.value_or(0);
  weighted_wait_ += thread.cpu_percent.value_or(0) * thread.wait_percent.value_or(0) / std::max(1.0F, thread.demand());
}

BusyThreads BusyThreads::within(const CpuSet& cpus) const {
  BusyThreads part;
  for (const auto& worker : workers_) {
    if (cpus.contains(worker.thread->affinity)) part.add(worker);
  }
  return part;
}

BusyThreads BusyThreads::of(const ProcessState& process) const {
  BusyThreads part;
  for (const auto& worker : workers_) {
    if (worker.process == &process) part.add(worker);
  }
  return part;
}

// A process's workers are always next to each other.
Processes BusyThreads::processes() const {
  Processes processes;
  for (const auto& worker : workers_) {
    if (processes.empty() || processes.back() != worker.process) processes.push_back(worker.process);
  }
  return processes;
}

std::size_t BusyThreads::most_threads() const {
  std::size_t most = 0;
  std::size_t run = 0;
  for (std::size_t index = 0; index < workers_.size(); ++index) {
    run = index > 0 && workers_[index].process == workers_[index - 1].process ? run + 1 : 1;
    most = std::max(most, run);
  }
  return most;
}

Percent BusyThreads::wait_share() const { return percent_of(weighted_wait_, cpu_percent_); }

float BusyThreads::wanted_cpus() const {
  Percent demand = 0;
  for (const auto& worker : workers_) demand += worker.thread->demand();
  return std::min(demand / 100, cpu_percent_ / std::max(0.01F, 100 - wait_share()));
}

BusyThreads busy_threads_of(const NodeState& node) {
  constexpr Percent kLeastDemand = 10;
  constexpr Percent kLeastDemandOfShortLived = 1;
  constexpr Seconds kLeastAge = 0.2;
  constexpr float kLeastShareOfBusiest = 1.0F / 8;
  BusyThreads threads;
  for (const auto& process : node.processes) {
    Percent busiest = 0;
    for (const auto& thread : process.threads) busiest = std::max(busiest, thread.cpu_percent.value_or(0));
    for (const auto& thread : process.threads) {
      // The average spreads a short life thinly.
      const auto least = process.age >= kLeastAge && (process.age < node.interval || process.state == kDepartedState)
                             ? kLeastDemandOfShortLived
                             : kLeastDemand;
      // A thread that polls beside a busy one waits a lot, but gets next to nothing done.
      if (thread.demand() >= least && thread.cpu_percent.value_or(0) >= busiest * kLeastShareOfBusiest &&
          !thread.affinity.empty()) {
        threads.add({&process, &thread});
      }
    }
  }
  return threads;
}

std::vector<CpuSet> connected_masks(const BusyThreads& threads) {
  std::set<CpuSet> masks;
  for (const auto& worker : threads.workers()) masks.insert(worker.thread->affinity);
  std::vector<CpuSet> groups;
  CpuSet covered;
  for (auto merged : masks) {
    if (covered.intersects(merged)) {
      std::erase_if(groups, [&, mask = merged](const CpuSet& group) {
        if (!group.intersects(mask)) return false;
        merged |= group;
        return true;
      });
    }
    covered |= merged;
    groups.push_back(std::move(merged));
  }
  return groups;
}

std::vector<CpuSet> candidate_masks(const BusyThreads& threads) {
  auto masks = connected_masks(threads);
  for (const auto& worker : threads.workers()) masks.push_back(worker.thread->affinity);
  std::sort(masks.begin(), masks.end(),
            [](const auto& a, const auto& b) { return a.size() != b.size() ? a.size() < b.size() : a < b; });
  masks.erase(std::unique(masks.begin(), masks.end()), masks.end());
  return masks;
}

}  // namespace jobtop
