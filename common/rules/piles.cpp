#include "common/rules/piles.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <map>

#include "common/advice/binding_advice.hpp"
#include "common/rules/crowding.hpp"
#include "common/rules/engine.hpp"

namespace jobtop {
namespace {

struct Pile {
  CpuSet cpus;
  BusyThreads threads;
};

std::vector<Pile> find_piles(const RuleInput& input, const BusyThreads& all) {
  const auto least_wait = std::min(input.with_hysteresis(kCorePileup, input.limits[kWaitPercent]),
                                   input.with_hysteresis(kThreadPileup, input.limits[kWaitPercent]));
  BusyThreads waiting;
  for (const auto& worker : all.workers()) {
    if (percent_of(worker.thread->wait_percent.value_or(0), worker.thread->demand()) >= least_wait / 2) {
      waiting.add(worker);
    }
  }
  std::vector<Pile> piles;
  for (const auto& cpus : candidate_masks(waiting)) {
    auto threads = all.within(cpus);
    if (threads.workers().size() <= cpus.size() || threads.wait_share() < least_wait ||
        threads.wanted_cpus() < kLeastCrowding * static_cast<float>(cpus.size())) {
      continue;
    }
    // A wide mask is no pile merely for holding piles, and a narrow pile is part of a wider one that suffers as well.
    BusyThreads rest;
    for (const auto& worker : threads.workers()) {
      const auto holds = [&](const Pile& pile) { return pile.cpus.contains(worker.thread->affinity); };
      if (std::none_of(piles.begin(), piles.end(), holds)) rest.add(worker);
    }
    if (rest.wait_share() < least_wait || free_cores(input, cpus).empty()) continue;
    std::erase_if(piles, [&](const Pile& pile) { return cpus.contains(pile.cpus); });
    piles.push_back({cpus, std::move(threads)});
  }
  return piles;
}

}  // namespace

IdSet free_cores(const RuleInput& input, const CpuSet& taken) {
  // A standing finding tolerates this many times the load on a free core.
  constexpr float kLoadHysteresis = 1.4F;
  // Without a scheduler no core is the job's own, so one that others fill is not to be had.
  constexpr Percent kFilledCore = 90;
  const auto& node = input.node;
  std::map<std::uint32_t, Percent> load;
  std::map<std::uint32_t, Percent> own_load;
  for (const auto& cpu : node.cpus) {
    load[cpu.core] += cpu.busy_percent.value_or(100);
    own_load[cpu.core] += cpu.job_percent.value_or(cpu.busy_percent.value_or(100));
  }
  const bool standing = std::any_of(input.standing.begin(), input.standing.end(),
                                    [](auto& finding) { return rebinding_helps(finding.kind); });
  const auto most_load = input.limits[kFreeCorePercent] * (standing ? kLoadHysteresis : 1);
  auto cores = (node.cores_of(node.allocated_cpus()) - node.cores_of(taken)).ids();
  std::erase_if(cores, [&](auto core) {
    return own_load[core] >= most_load || (!input.has_allocation() && load[core] >= kFilledCore);
  });
  std::stable_sort(cores.begin(), cores.end(), [&](auto a, auto b) { return load[a] < load[b]; });
  // Where only the number of the job's cores is known, idle ones beyond it are other jobs'.
  if (node.allocation == Allocation::kCountOnly) {
    cores.resize(
        std::min<std::size_t>(cores.size(), saturating_sub(node.granted_cores(), node.cores_of(taken).size())));
  }
  IdSet free;
  for (const auto core : cores) free.insert(core);
  return free;
}

PiledThreads find_piled_threads(const RuleInput& input) {
  const auto& all = input.busy;
  const auto piles = find_piles(input, all);
  const auto pile_of = [&](const Worker& worker) {
    return std::find_if(piles.begin(), piles.end(),
                        [&](auto& pile) { return pile.cpus.contains(worker.thread->affinity); });
  };
  Processes sharing;
  for (const auto& pile : piles) {
    auto processes = pile.threads.processes();
    // Threaded runs that followed each other never shared anything.
    if (pile.threads.most_threads() > 1) {
      std::erase_if(processes, [](auto* process) { return process->state == kDepartedState; });
    }
    if (processes.size() > 1) {
      sharing.insert(sharing.end(), processes.begin(), processes.end());
    }
  }
  PiledThreads piled;
  for (const auto& worker : all.workers()) {
    if (pile_of(worker) == piles.end()) continue;
    const bool shares = std::find(sharing.begin(), sharing.end(), worker.process) != sharing.end();
    (shares ? piled.across_processes : piled.within_processes).add(worker);
  }
  return piled;
}

std::optional<PileUp> measure_pile(const RuleInput& input, const Rule& rule, BusyThreads threads) {
  constexpr float kSeverityHysteresis = 0.9F;
  if (threads.workers().empty()) return std::nullopt;
  const auto free = free_cores(input, threads.cpus());
  CpuSet free_cpus;
  for (const auto& cpu : input.node.cpus) {
    if (free.contains(cpu.core)) free_cpus.insert(cpu.id);
  }
  const auto foreign = foreign_load(input.node, free_cpus);
  const bool is_shared = foreign >= input.limits[kFreeCorePercent] * static_cast<float>(free.size());
  const auto critical = input.with_hysteresis(rule, input.limits[kCriticalWaitPercent], kSeverityHysteresis);
  const auto severity = threads.wait_share() >= critical ? Severity::kCritical : Severity::kWarning;
  const auto usable = [&](std::size_t more) {
    return std::min(threads.wanted_cpus(), static_cast<float>(threads.cpus().size() + more));
  };
  const auto gain = usable(free.size()) / usable(0);
  return PileUp{std::move(threads), severity, free.size(), is_shared ? std::optional(foreign / 100) : std::nullopt,
                gain};
}

Finding describe_pile(const RuleInput& input, const Rule& rule, const PileUp& pile, const std::string& who) {
  // More than any wait, so that a node that knows the cause speaks for the others.
  constexpr float kWeightOfCause = 100;
  const auto& [threads, severity, idle, foreign_cpus, gain] = pile;
  const auto wait = threads.wait_share();
  auto finding = finding_about(rule, severity, threads.processes());
  finding.figures = {{"wait_percent", wait},
                     {"threads", threads.workers().size()},
                     {"cpus", threads.cpus().size()},
                     {"free_cores", idle},
                     {"gain", gain}};
  const auto cores = fmt::format("{} of {}", idle, counted(input.node.granted_cores(), "core"));
  finding.summary = fmt::format(
      "{} are piled on {} while {}; they wait {:.0f}% of the time", who, name_cpus(threads.cpus()),
      foreign_cpus ? fmt::format("the job leaves {} unused", cores) : cores + (idle == 1 ? " idles" : " idle"), wait);
  finding.evidence = fmt::format(
      "{} may run only on {}. They get {:.1f} CPUs and want {:.1f}; on the idle cores they could run up to {:.1f} "
      "times as fast.",
      counted(threads.workers().size(), "busy thread"), name_cpus(threads.cpus()), threads.cpu_percent() / 100,
      threads.wanted_cpus(), gain);
  if (foreign_cpus) finding.evidence += fmt::format(" Other programs take {:.1f} CPUs of those cores.", *foreign_cpus);
  auto advice = explain_binding(input.node, threads);
  finding.cause = std::move(advice.cause);
  finding.remedy = std::move(advice.remedy);
  finding.weight = wait + (finding.cause.empty() ? 0.0F : kWeightOfCause);
  return finding;
}

}  // namespace jobtop
