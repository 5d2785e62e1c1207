#include "viewer/diagnosis/rebind_plan.hpp"

#include <algorithm>
#include <set>

#include "common/model/average.hpp"
#include "common/model/busy_threads.hpp"
#include "common/rules/engine.hpp"
#include "common/rules/rule.hpp"

namespace jobtop {
namespace {

// A core with more load that will stay is not shared out.
constexpr Percent kMostOtherLoad = 50;
// A parent that wants more is no mere launcher of workers.
constexpr Percent kMostParentDemand = 20;

struct Core {
  std::uint32_t numa = 0;
  CpuSet cpus;
  // Of work that will stay.
  Percent other_load = 0;
};

// The cores to share out, the emptiest first.
std::vector<Core> available_cores(const NodeState& node, const BusyThreads& moving, const BusyThreads& staying) {
  std::map<std::uint32_t, Core> cores;
  for (const auto& cpu : node.cpus) {
    if (!cpu.allocated) continue;
    auto& core = cores[cpu.core];
    core.numa = cpu.numa;
    core.cpus.insert(cpu.id);
    if (!moving.cpus().contains(cpu.id)) core.other_load += cpu.busy_percent.value_or(100);
  }
  std::size_t roaming = 0;
  for (const auto& worker : staying.workers()) {
    const auto held = node.cores_of(worker.thread->affinity);
    if (held.size() > staying.of(*worker.process).workers().size()) {
      ++roaming;
    } else {
      for (const auto core : held.ids()) cores.erase(core);
    }
  }
  std::vector<Core> pool;
  for (auto& entry : cores) {
    if (entry.second.other_load < kMostOtherLoad) pool.push_back(std::move(entry.second));
  }
  const auto granted = saturating_sub(node.granted_cores(),
                                      node.allocation == Allocation::kCountOnly ? staying.workers().size() : roaming);
  std::stable_partition(pool.begin(), pool.end(),
                        [&](const Core& core) { return core.cpus.intersects(moving.cpus()); });
  if (pool.size() > granted) pool.resize(granted);
  return pool;
}

CpuSet take_cores(std::vector<Core>& pool, std::size_t count, std::uint32_t home) {
  std::map<std::uint32_t, std::size_t> room;
  for (const auto& core : pool) ++room[core.numa];
  const auto preference = [&](const Core& core) {
    return std::tuple(room[core.numa] < count, core.numa != home, core.numa, core.cpus.front());
  };
  std::sort(pool.begin(), pool.end(), [&](const Core& a, const Core& b) { return preference(a) < preference(b); });
  CpuSet cpus;
  for (; count > 0 && !pool.empty(); --count) {
    cpus |= pool.front().cpus;
    pool.erase(pool.begin());
  }
  return cpus;
}

}  // namespace

std::vector<Move> plan_rebind(const NodeReport& report) {
  const auto& node = report.state;
  std::set<Pid> named;
  for (const auto& finding : report.findings) {
    if (!rebinding_helps(finding.kind)) continue;
    for (const auto& process : finding.processes) named.insert(process.pid);
  }
  BusyThreads moving;
  BusyThreads staying;
  const auto all = busy_threads_of(node);
  for (const auto& worker : all.workers()) (named.contains(worker.process->id.pid) ? moving : staying).add(worker);
  auto pool = available_cores(node, moving, staying);
  if (moving.workers().empty() || pool.size() <= node.cores_of(moving.cpus()).size()) return {};

  CpuSet whole_pool;
  for (const auto& core : pool) whole_pool |= core.cpus;
  auto processes = moving.processes();
  std::stable_sort(processes.begin(), processes.end(), [](auto* a, auto* b) { return a->rank < b->rank; });
  // With too few cores for one each, the scheduler shares them out more fairly than a fixed plan could.
  const bool share_all = pool.size() < processes.size();
  auto workers_left = moving.workers().size();
  auto processes_left = processes.size();
  std::vector<Move> moves;
  for (const auto* process : processes) {
    const auto threads = moving.of(*process);
    const auto wanted = threads.workers().size();
    auto cpus = whole_pool;
    if (!share_all) {
      const auto fair = std::clamp<std::size_t>(wanted * pool.size() / workers_left, 1, wanted);
      const auto* home = node.cpu(process->last_cpu.value_or(0));
      cpus = take_cores(pool, std::min(fair, pool.size() - --processes_left), home != nullptr ? home->numa : 0);
    }
    workers_left -= wanted;
    moves.push_back({process->id, describe(*process), threads.cpus(), cpus, process->wait_percent});
  }
  // A pinned parent would hand the old mask to every new worker.
  for (const auto* process : processes) {
    const auto* parent = node.find(process->ppid);
    if (parent == nullptr || !moving.cpus().contains(parent->affinity) || parent->demand() >= kMostParentDemand ||
        !named.insert(parent->id.pid).second) {
      continue;
    }
    moves.push_back({parent->id, describe(*parent), parent->affinity, whole_pool, parent->wait_percent});
  }
  return moves;
}

}  // namespace jobtop
