#include "collector/service/by_hand.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "collector/control/uplink.hpp"
#include "collector/sampling/sampler.hpp"
#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "common/rules/engine.hpp"
#include "common/system/child.hpp"

namespace jobtop {

std::string summarise_node(const NodeReport& report, const std::string& node) {
  constexpr std::size_t kMostProcesses = 8;
  const auto& state = report.state;
  const auto& memory = state.memory;
  std::string text;
  const auto say = [&](const std::string& line) { text += printable(fmt::format("{}: {}", node, line)) + "\n"; };
  say(fmt::format("{} use {:.1f} of {} (CPUs {}); memory {} of {}; load {}", counted(state.processes.size(), "process"),
                  state.job_cpu_percent / 100, counted(report.summary.core_count, "core"),
                  state.allocated_cpus().abridged(), short_bytes(memory.used_bytes), short_bytes(memory.limit_bytes),
                  state.load_average ? fmt::format("{:.1f}", state.load_average->front()) : std::string(kUnknown)));
  auto findings = report.findings;
  sort_findings(findings);
  for (const auto& finding : findings) {
    say(fmt::format("{} {}: {}", label_of(finding.severity), name_of(finding.kind), finding.summary));
    say("  Evidence: " + finding.evidence);
    if (!finding.cause.empty()) say("  Cause: " + finding.cause);
    say("  Remedy: " + finding.remedy);
  }
  if (findings.empty()) say("no findings");

  Processes busiest;
  for (const auto& process : state.processes) busiest.push_back(&process);
  std::stable_sort(busiest.begin(), busiest.end(), [](auto* a, auto* b) { return a->demand() > b->demand(); });
  busiest.resize(std::min(busiest.size(), kMostProcesses));
  for (const auto* process : busiest) {
    say(fmt::format("  {:<24} {} CPU {:>3}%  wait {:>3}%  RES {:>5}  CPUs {}", describe(*process), process->state,
                    whole_number(process->cpu_percent), whole_number(process->wait_percent),
                    short_bytes(process->rss_bytes), process->affinity.abridged()));
  }
  return text;
}

void report_by_hand(const Settings& settings, bool once) {
  const auto traits = own_membership() != nullptr ? own_membership()->traits() : Membership::Traits();
  // A launcher starts as many copies as the job has tasks. A batch script has this variable too, as 0.
  for (const auto* name :
       {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", traits.local_task_variable}) {
    const auto copy = environment_value(name);
    if (!copy.empty() && copy != "0") return;
    if (!copy.empty()) break;
  }
  SignalPipe signals{SIGTERM, SIGHUP, SIGINT, SIGPIPE};
  ignore_signals_but({SIGTERM, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTSTP});
  volunteer_for_oom_kill();
  Scope scope;
  if (const auto job = read_identity(Kernel(), getpid(), own_membership(), {}).in_job.job; !job.empty()) {
    scope = {.kind = ScopeKind::kJob, .job_ids = {job}, .scheduler = traits.kind};
  }
  JobFacts facts{.scheduler = traits.kind};
  const auto job_end = parse_real(environment_value(traits.end_time_variable));
  Sampler sampler(std::make_shared<Kernel>(), scope);
  NodeRules rules;
  const auto next_interval = settings.samples_threads ? std::optional(std::max(settings.interval, 1.5)) : std::nullopt;
  sampler.sample(std::nullopt, next_interval);
  const Pid parent = getppid();
  // When a batch script that started us with & ends, nobody is left to read.
  for (Seconds pause = std::max(settings.interval, 1.5); getppid() == parent; pause = settings.interval) {
    pollfd signalled{signals.descriptor(), POLLIN, 0};
    wait_for_events({&signalled, 1}, once ? std::min(pause, 2.0) : pause);
    if (signals.take()) return;
    if (job_end) facts.time_left = *job_end - wall_now();
    auto report = rules.check(sampler.sample(std::nullopt, next_interval), own_node_name(), settings.thresholds, facts);
    drop_silenced(report.findings, settings.thresholds);
    // Line by line, because launchers tear longer writes from different nodes into each other.
    const auto summary = summarise_node(report, own_node_name());
    for (const auto line : words(summary, "\n")) {
      if (!write_all(STDOUT_FILENO, fmt::format("{}\n", line))) return;
    }
    if (once) return;
  }
}

}  // namespace jobtop
