// core-pileup and thread-pileup: workers wait for the few CPUs that their masks allow, while allocated cores idle.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/model/average.hpp"
#include "common/rules/busy_threads.hpp"

namespace jobtop {
namespace {

// Workers must want this many times the CPUs that they may use. Others' load causes waiting too, but not this.
constexpr float kLeastCrowding = 1.25;

struct Pile {
  CpuSet cpus;
  Crew crew;
};

std::vector<Pile> find_piles(const Evidence& evidence, const Crew& all) {
  const auto least_wait = std::min(evidence.eased(FindingKind::kCorePileup, evidence.limits.wait_percent),
                                   evidence.eased(FindingKind::kThreadPileup, evidence.limits.wait_percent));
  Crew waiting;
  for (const auto& worker : all.workers()) {
    if (percent_of(worker.thread->wait_percent.value_or(0), worker.thread->demand()) >= least_wait / 2) {
      waiting.add(worker);
    }
  }
  std::vector<Pile> piles;
  for (const auto& cpus : candidate_masks(waiting)) {
    auto crew = all.within(cpus);
    if (crew.workers().size() <= cpus.size() || crew.wait_share() < least_wait ||
        crew.wanted_cpus() < kLeastCrowding * static_cast<float>(cpus.size())) {
      continue;
    }
    // A wide mask is no pile merely for holding piles, and a narrow pile is part of a wider one that suffers as well.
    Crew rest;
    for (const auto& worker : crew.workers()) {
      const auto holds = [&](const Pile& pile) { return pile.cpus.contains(worker.thread->affinity); };
      if (std::none_of(piles.begin(), piles.end(), holds)) rest.add(worker);
    }
    if (rest.wait_share() < least_wait || free_cores(evidence, cpus).empty()) continue;
    std::erase_if(piles, [&](const Pile& pile) { return cpus.contains(pile.cpus); });
    piles.push_back({cpus, std::move(crew)});
  }
  return piles;
}

Finding describe_pile(const Evidence& evidence, FindingKind kind, const Crew& crew) {
  const auto& node = evidence.node;
  const auto processes = crew.processes();
  const auto wait = crew.wait_share();
  const auto idle = free_cores(evidence, crew.cpus()).size();
  const auto critical = evidence.eased(kind, evidence.limits.critical_wait_percent, 0.9F);
  auto finding = finding_about(kind, wait >= critical ? Severity::kCritical : Severity::kWarning, processes);
  const auto who = kind == FindingKind::kCorePileup
                       ? name_processes(processes)
                       : fmt::format("the {} busy threads of {}{}", crew.most_threads(),
                                     is_plural(processes) ? "each of " : "", name_processes(processes));
  finding.summary =
      fmt::format("{} are piled on {} while {} of {} idle{}; they wait {:.0f}% of the time", who,
                  name_cpus(crew.cpus()), idle, counted(node.granted_cores(), "core"), idle == 1 ? "s" : "", wait);
  const auto reachable = std::min(crew.wanted_cpus(), static_cast<float>(crew.cpus().size() + idle));
  finding.evidence = fmt::format(
      "{} may run only on {}. They get {:.1f} CPUs and want {:.1f}; on the idle cores they could run up to {:.1f} "
      "times "
      "as fast.",
      counted(crew.workers().size(), "busy thread"), name_cpus(crew.cpus()), crew.cpu_percent() / 100,
      crew.wanted_cpus(), reachable / std::min(crew.wanted_cpus(), static_cast<float>(crew.cpus().size())));
  auto advice = explain_binding(evidence, crew);
  finding.cause = std::move(advice.cause);
  finding.remedy = std::move(advice.remedy);
  finding.weight = wait + (finding.cause.empty() ? 0.0F : 100.0F);
  return finding;
}

}  // namespace

void find_pileups(const Evidence& evidence, Findings& findings) {
  const auto all = crew_of(evidence.node);
  const auto piles = find_piles(evidence, all);
  const auto pile_of = [&](const Worker& worker) {
    return std::find_if(piles.begin(), piles.end(),
                        [&](auto& pile) { return pile.cpus.contains(worker.thread->affinity); });
  };
  Processes sharing;
  for (const auto& pile : piles) {
    auto processes = pile.crew.processes();
    // Threaded runs that followed each other never shared anything.
    if (pile.crew.most_threads() > 1) {
      std::erase_if(processes, [](auto* process) { return process->state == kDepartedState; });
    }
    if (processes.size() > 1) {
      sharing.insert(sharing.end(), processes.begin(), processes.end());
    }
  }
  Crew across_processes;
  Crew within_processes;
  for (const auto& worker : all.workers()) {
    if (pile_of(worker) == piles.end()) continue;
    const bool shares = std::find(sharing.begin(), sharing.end(), worker.process) != sharing.end();
    (shares ? across_processes : within_processes).add(worker);
  }
  if (!across_processes.workers().empty()) {
    findings.push_back(describe_pile(evidence, FindingKind::kCorePileup, across_processes));
  }
  if (!within_processes.workers().empty()) {
    findings.push_back(describe_pile(evidence, FindingKind::kThreadPileup, within_processes));
  }
}

}  // namespace jobtop
