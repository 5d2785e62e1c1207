// core-pileup and thread-pileup: workers wait for the few CPUs that their masks allow, while allocated cores idle.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/model/average.hpp"
#include "common/model/busy_threads.hpp"
#include "common/rules/rule.hpp"

namespace jobtop {
namespace {

// Workers must want this many times the CPUs that they may use. Others' load causes waiting too, but not this.
constexpr float kLeastCrowding = 1.25;

struct Pile {
  CpuSet cpus;
  BusyThreads threads;
};

std::vector<Pile> find_piles(const RuleInput& input, const BusyThreads& all) {
  const auto least_wait = std::min(input.with_hysteresis(FindingKind::kCorePileup, input.limits.wait_percent),
                                   input.with_hysteresis(FindingKind::kThreadPileup, input.limits.wait_percent));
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

Finding describe_pile(const RuleInput& input, FindingKind kind, const BusyThreads& threads) {
  const auto& node = input.node;
  const auto processes = threads.processes();
  const auto wait = threads.wait_share();
  const auto idle = free_cores(input, threads.cpus()).size();
  const auto critical = input.with_hysteresis(kind, input.limits.critical_wait_percent, 0.9F);
  auto finding = finding_about(kind, wait >= critical ? Severity::kCritical : Severity::kWarning, processes);
  const auto who = kind == FindingKind::kCorePileup
                       ? name_processes(processes)
                       : fmt::format("the {} busy threads of {}{}", threads.most_threads(),
                                     is_plural(processes) ? "each of " : "", name_processes(processes));
  finding.summary =
      fmt::format("{} are piled on {} while {} of {} idle{}; they wait {:.0f}% of the time", who,
                  name_cpus(threads.cpus()), idle, counted(node.granted_cores(), "core"), idle == 1 ? "s" : "", wait);
  const auto reachable = std::min(threads.wanted_cpus(), static_cast<float>(threads.cpus().size() + idle));
  finding.evidence = fmt::format(
      "{} may run only on {}. They get {:.1f} CPUs and want {:.1f}; on the idle cores they could run up to {:.1f} "
      "times "
      "as fast.",
      counted(threads.workers().size(), "busy thread"), name_cpus(threads.cpus()), threads.cpu_percent() / 100,
      threads.wanted_cpus(), reachable / std::min(threads.wanted_cpus(), static_cast<float>(threads.cpus().size())));
  auto advice = explain_binding(input.node, threads);
  finding.cause = std::move(advice.cause);
  finding.remedy = std::move(advice.remedy);
  finding.weight = wait + (finding.cause.empty() ? 0.0F : 100.0F);
  return finding;
}

}  // namespace

void find_pileups(const RuleInput& input, Findings& findings) {
  const auto all = busy_threads_of(input.node);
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
  BusyThreads across_processes;
  BusyThreads within_processes;
  for (const auto& worker : all.workers()) {
    if (pile_of(worker) == piles.end()) continue;
    const bool shares = std::find(sharing.begin(), sharing.end(), worker.process) != sharing.end();
    (shares ? across_processes : within_processes).add(worker);
  }
  if (!across_processes.workers().empty()) {
    findings.push_back(describe_pile(input, FindingKind::kCorePileup, across_processes));
  }
  if (!within_processes.workers().empty()) {
    findings.push_back(describe_pile(input, FindingKind::kThreadPileup, within_processes));
  }
}

}  // namespace jobtop
