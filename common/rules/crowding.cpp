#include "common/rules/crowding.hpp"

#include <algorithm>

#include <set>

#include "common/model/average.hpp"
#include "common/rules/piles.hpp"
#include "common/rules/rule_list.hpp"

namespace jobtop {
namespace {

constexpr Percent kLeastThreadWait = 2;
// A rank that does this much work, and waits this many times the setting, suffers badly.
constexpr Percent kLeastVictimCpu = 20;
constexpr float kVictimFactor = 1.75F;
// Of a CPU, and of what the workers miss.
constexpr Percent kLeastForeignLoad = 20;
constexpr float kLeastForeignShare = 1.0F / 3;

}  // namespace

Percent foreign_load(const NodeState& node, const CpuSet& cpus) {
  Percent load = 0;
  for (const auto& cpu : node.cpus) {
    if (cpus.contains(cpu.id)) load += std::max(0.0F, cpu.busy_percent.value_or(0) - cpu.job_percent.value_or(0));
  }
  return load;
}

Crowding find_crowding(const RuleInput& input) {
  const auto& node = input.node;
  const auto piles = find_piled_threads(input);
  std::set<const ProcessState*> piled;
  for (const auto* threads : {&piles.across_processes, &piles.within_processes}) {
    for (const auto& worker : threads->workers()) piled.insert(worker.process);
  }
  const auto is_piled = [&](const Worker& worker) {
    return piled.contains(worker.process) || (!piled.empty() && worker.process->state == kDepartedState);
  };
  const auto& all = input.busy;
  const auto least_wait = std::min(input.with_hysteresis(kOversubscribed, input.limits[kWaitPercent]),
                                   input.with_hysteresis(kCpuContention, input.limits[kWaitPercent]));
  BusyThreads waiting;
  for (const auto& worker : all.workers()) {
    if (!is_piled(worker) && worker.thread->wait_percent.value_or(0) >= kLeastThreadWait) waiting.add(worker);
  }
  Crowding result;
  for (const auto& cpus : connected_masks(waiting)) {
    const auto threads = all.within(cpus);
    // Ranks go at the pace of the slowest, so one that suffers badly is enough.
    const bool has_victim = std::any_of(threads.workers().begin(), threads.workers().end(), [&](const Worker& worker) {
      return worker.process->rank && worker.thread->cpu_percent >= kLeastVictimCpu &&
             worker.thread->wait_percent >= kVictimFactor * least_wait;
    });
    if ((threads.wait_share() < least_wait && !has_victim) || threads.cpu_percent() < kLeastWork) continue;
    const bool too_many = threads.workers().size() > cpus.size() &&
                          threads.wanted_cpus() >= kLeastCrowding * static_cast<float>(cpus.size());
    // Others must take enough to explain the wait.
    const auto missing = threads.wanted_cpus() * 100 - threads.cpu_percent();
    const bool pushed_out = foreign_load(node, cpus) >= std::max(kLeastForeignLoad, missing * kLeastForeignShare);
    for (const auto& worker : threads.workers()) {
      if (too_many) {
        if (threads.wait_share() >= least_wait && free_cores(input, cpus).empty()) result.crowded.add(worker);
      } else if (pushed_out) {
        result.contended.add(worker);
      }
    }
  }
  return result;
}

}  // namespace jobtop
