// smt-packing and numa-straddle: nobody waits, but workers sit badly on the hardware.
#include <fmt/format.h>

#include <algorithm>

#include "common/model/busy_threads.hpp"
#include "common/rules/rule.hpp"

namespace jobtop {
namespace {

CpuSet hyperthreads_of(const NodeState& node, const IdSet& cores) {
  CpuSet cpus;
  for (const auto& cpu : node.cpus) {
    if (cores.contains(cpu.core)) cpus.insert(cpu.id);
  }
  return cpus;
}

}  // namespace

void find_smt_packing(const RuleInput& input, Findings& findings) {
  const auto& node = input.node;
  if (has_kind(findings, FindingKind::kCorePileup) || has_kind(findings, FindingKind::kThreadPileup)) return;
  const auto allocated = node.allocated_cpus();
  if (node.cores_of(allocated).size() == allocated.size() || free_cores(input, {}).empty()) return;

  // The scheduler itself spreads threads over the cores that their masks allow, so only masks can pack them.
  const auto all = busy_threads_of(node);
  CpuSet packed_cpus;
  for (const auto& mask : candidate_masks(all)) {
    if (packed_cpus.contains(mask)) continue;
    const auto cores = node.cores_of(mask);
    const auto cpus = hyperthreads_of(node, cores);
    const auto threads = all.within(cpus);
    const auto least = input.with_hysteresis(FindingKind::kSmtPacking, 145, 0.9F) * static_cast<float>(cores.size());
    if (threads.cpus().size() > cores.size() && threads.cpu_percent() >= least) packed_cpus |= cpus;
  }
  const auto threads = all.within(packed_cpus);
  const auto idle = free_cores(input, all.cpus()).size();
  if (threads.workers().empty() || idle == 0) return;

  const auto processes = threads.processes();
  const auto cores = node.cores_of(packed_cpus).size();
  auto finding = finding_about(FindingKind::kSmtPacking, Severity::kWarning, processes);
  finding.summary = fmt::format("{} fill{} the hyperthreads of {} while {} of {} idle{}", name_processes(processes),
                                is_plural(processes) ? "" : "s", counted(cores, "core"), idle,
                                counted(node.granted_cores(), "core"), idle == 1 ? "s" : "");
  finding.evidence = fmt::format(
      "{} are confined to {}, which are only {}. Hyperthreads share a core's arithmetic units and caches.",
      counted(threads.workers().size(), "busy thread"), name_cpus(threads.cpus()), counted(cores, "physical core"));
  auto advice = explain_binding(input.node, threads);
  finding.cause = std::move(advice.cause);
  finding.remedy = std::move(advice.remedy);
  if (input.under_slurm()) finding.remedy += " With sbatch, --hint=nomultithread counts only whole cores.";
  finding.weight = static_cast<float>(threads.workers().size());
  findings.push_back(std::move(finding));
}

void find_numa_straddle(const RuleInput& input, Findings& findings) {
  const auto& node = input.node;
  std::map<std::uint32_t, IdSet> cores_by_numa;
  for (const auto& cpu : node.cpus) {
    if (cpu.allocated) cores_by_numa[cpu.numa].insert(cpu.core);
  }
  if (cores_by_numa.size() < 2 ||
      std::any_of(findings.begin(), findings.end(), [](auto& f) { return rebinding_helps(f.kind); })) {
    return;
  }
  std::size_t roomiest = 0;
  for (const auto& entry : cores_by_numa) roomiest = std::max(roomiest, entry.second.size());

  const auto all = busy_threads_of(node);
  BusyThreads straddling;
  for (const auto* process : all.processes()) {
    const auto threads = process->threads.size() > 1 ? all.of(*process) : BusyThreads();
    IdSet numa_nodes;
    for (const auto& worker : threads.workers()) {
      if (const auto* cpu = node.cpu(worker.thread->last_cpu.value_or(IdSet::kMaxId))) numa_nodes.insert(cpu->numa);
    }
    if (numa_nodes.size() < 2 || threads.workers().size() > roomiest) continue;
    for (const auto& worker : threads.workers()) straddling.add(worker);
  }
  if (straddling.workers().empty()) return;
  const auto processes = straddling.processes();
  auto finding = finding_about(FindingKind::kNumaStraddle, Severity::kInfo, processes);
  finding.summary =
      fmt::format("the threads of {} span NUMA nodes, though they would fit in one", name_processes(processes));
  finding.evidence = fmt::format(
      "Up to {} run in a process, and one NUMA node has {} of the job's. Memory on another is slower to reach.",
      counted(straddling.most_threads(), "busy thread"), counted(roomiest, "core"));
  finding.remedy = processes.front()->rank ? binding_remedy(input.node, straddling)
                                           : "Start it with numactl --cpunodebind=0 --localalloc.";
  findings.push_back(std::move(finding));
}

}  // namespace jobtop
