// Frozen: recordings that users hold have exactly these fields, in this order.
#include "viewer/stored/format1/moment.hpp"

#include <algorithm>

#include "common/base/strings.hpp"
#include "viewer/stored/format1/reader.hpp"

namespace jobtop::format1 {

void tenths(Reader& read, std::optional<float>& figure) {
  std::uint64_t stored = 0;
  read(stored);
  Reader::require(stored < 2'000'000'000'000'000);
  figure = stored == 0 ? std::nullopt : std::optional(static_cast<float>(stored - 1) / 10);
}

void tenths(Reader& read, Seconds& duration) {
  std::uint64_t stored = 0;
  read(stored);
  duration = static_cast<Seconds>(stored) / 10;
}

void fields(Reader& read, IdSet& set) {
  std::size_t count = 0;
  read(count);
  for (IdSet::Id next = 0; count > 0; --count) {
    IdSet::Range range;
    read(range.first, range.last);
    Reader::require(next <= range.first && range.first <= range.last && range.last <= IdSet::kMaxId);
    next = range.last + 1;
    set.insert(range);
  }
}

void fields(Reader& read, std::array<float, 3>& load) { read(load[0], load[1], load[2]); }

void fields(Reader& read, ProcessId& id) { read(id.pid, id.start_ticks); }

void fields(Reader& read, Variable& variable) { read(variable.name, variable.value); }

void fields(Reader& read, std::shared_ptr<const Program>& program) {
  bool repeated = false;
  read(repeated);
  if (!repeated) {
    auto fresh = std::make_shared<Program>();
    read(fresh->command, fresh->directory, fresh->variables, fresh->started_through);
    read.last_program = std::move(fresh);
  }
  program = read.last_program;
}

void fields(Reader& read, ThreadState& thread) {
  read(thread.tid, thread.name, thread.state, thread.affinity, thread.last_cpu, thread.wchan);
  tenths(read, thread.cpu_percent);
  tenths(read, thread.wait_percent);
}

void fields(Reader& read, ProcessState& process) {
  read(process.id, process.ppid, process.step, process.rank, choice(process.rank_source, RankSource::kOther),
       process.launch_id, process.leads_rank, process.name, process.program, process.state, process.thread_count,
       process.affinity, process.last_cpu, process.rss_bytes, process.anonymous_bytes, process.peak_rss_bytes,
       process.swap_bytes, process.wchan, process.uses_mpi, process.threads);
  for (auto* rate : {&process.cpu_percent, &process.wait_percent, &process.read_bytes_per_second,
                     &process.write_bytes_per_second, &process.major_faults_per_second}) {
    tenths(read, *rate);
  }
  for (auto* duration : {&process.age, &process.cpu_time, &process.still_for}) tenths(read, *duration);
}

void fields(Reader& read, CpuState& cpu) {
  read(cpu.id, cpu.core, cpu.socket, cpu.numa, cpu.allocated);
  Reader::require(std::max({cpu.id, cpu.core, cpu.socket, cpu.numa}) <= IdSet::kMaxId);
  tenths(read, cpu.busy_percent);
  tenths(read, cpu.job_percent);
}

void fields(Reader& read, MemoryLimit& limit) {
  read(choice(limit.scope, LimitScope::kCgroup), limit.step, limit.limit_bytes, limit.used_bytes);
}

void fields(Reader& read, MemoryState& memory) {
  read(memory.limit_bytes, memory.used_bytes, memory.shared_bytes, memory.cache_bytes, memory.swap_bytes,
       memory.node_total_bytes, memory.oom_kills, memory.tightest_limit);
  tenths(read, memory.stall_percent);
  tenths(read, memory.refault_bytes_per_second);
}

void fields(Reader& read, CpuQuota& quota) {
  read(quota.cpus, quota.throttled_percent, quota.throttled_seconds_per_second);
}

void fields(Reader& read, Neighbour& neighbour) {
  read(neighbour.pid, neighbour.uid, neighbour.name, neighbour.cpu_percent);
}

void fields(Reader& read, GpuUser& user) { read(user.pid, user.memory_bytes); }

void fields(Reader& read, GpuState& gpu) {
  read(gpu.id, gpu.name, gpu.memory_used_bytes, gpu.memory_total_bytes, gpu.throttling, gpu.users);
  for (auto* figure : {&gpu.busy_percent, &gpu.power_watts, &gpu.temperature_celsius}) tenths(read, *figure);
}

void fields(Reader& read, NodeState& node) {
  read(node.time, node.interval, node.load_average, choice(node.allocation, Allocation::kCountOnly), node.granted_cpus,
       node.cpus, node.memory, node.quota, node.processes, node.job_cpu_percent, node.neighbours, node.gpus,
       node.gpu_problem, node.log_paths, node.collector_cpu_percent, node.collector_rss_bytes);
  tenths(read, node.job_cpu_time);
}

void fields(Reader& read, NodePid& process) { read(process.node, process.pid); }

void fields(Reader& read, Finding& finding) {
  constexpr FindingKind kLastKind{19};
  read(choice(finding.kind, kLastKind), choice(finding.severity, Severity::kCritical), finding.nodes, finding.ranks,
       finding.processes, finding.summary, finding.evidence, finding.cause, finding.remedy,
       choice(finding.variant, FindingVariant::kKilledForMemory), finding.weight);
}

void fields(Reader& read, QuietRank& quiet) {
  read(quiet.rank, quiet.pid, choice(quiet.how, IdleState::kTraced), quiet.cpu_percent, quiet.uses_mpi, quiet.wchan);
  Reader::require(quiet.rank <= IdSet::kMaxId);
  tenths(read, quiet.duration);
  quiet.alike = {quiet.rank};
}

void fields(Reader& read, RankGroup& group) { read(group.launch_id, group.ranks, group.busy, group.quiet); }

void fields(Reader& read, NodeSummary& summary) {
  read(summary.process_count, summary.cpu_count, summary.core_count, summary.load_buckets, summary.groups,
       summary.has_batch_work, summary.working, summary.staging, summary.all_stopped, summary.ever_had_processes,
       summary.growing_rank, summary.growth_bytes_per_second);
  tenths(read, summary.wait_percent);
  for (auto* duration : {&summary.empty_for, &summary.inactive_for, &summary.spinning_for}) tenths(read, *duration);
}

void fields(Reader& read, NodeReport& report) { read(report.state, report.detailed, report.summary, report.findings); }

void fields(Reader& read, RankExit& exit) {
  read(exit.rank, exit.launch_id, exit.process, exit.name, exit.uses_mpi, exit.rss_bytes, exit.time, exit.exit_code,
       exit.signal, exit.with_oom_kill, exit.during_termination);
  Reader::require(exit.rank <= IdSet::kMaxId);
}

void fields(Reader& read, Frame& frame) { read(frame.function, frame.module, frame.offset, frame.file, frame.line); }

void fields(Reader& read, ThreadStack& stack) { read(stack.tid, stack.frames); }

void fields(Reader& read, ProcessStacks& stacks) {
  read(stacks.node, stacks.process, stacks.name, stacks.rank, stacks.threads, stacks.problem);
}

void fields(Reader& read, JobInfo& job) {
  read(job.id, job.name, job.state, job.reason, job.elapsed, job.time_limit);
  job.scheduler = job.id.empty() ? SchedulerKind::kNone : SchedulerKind::kSlurm;
  job.phase = job.state == "RUNNING"                           ? JobPhase::kRunning
              : job.state == "PENDING"                         ? JobPhase::kPending
              : is_one_of(job.state, {"SUSPENDED", "STOPPED"}) ? JobPhase::kSuspended
                                                               : JobPhase::kEnded;
}

void fields(Reader& read, Node& node) {
  bool has_report = false;
  read(node.name, choice(node.status, NodeStatus::kEnded), node.note, node.reported_at, node.exits, has_report);
  if (!has_report) return;
  auto report = std::make_shared<NodeReport>();
  read(*report);
  node.report = std::move(report);
}

void fields(Reader& read, Postmortem& postmortem) {
  read(choice(postmortem.cause, EndCause::kNoOutput), postmortem.rank, postmortem.node, postmortem.summary,
       postmortem.known, postmortem.inferred, postmortem.dependent_ranks, postmortem.log_path, postmortem.log_lines);
}

void fields(Reader& read, JobState& state) {
  read(state.time, state.wall_time, state.interval, state.job, state.nodes, state.findings, state.notice,
       state.lost_frames, state.postmortem);
}

Moment read_moment(std::string_view bytes) {
  Moment moment;
  Reader{std::string(bytes)}(moment.state, moment.stacks);
  return moment;
}

}  // namespace jobtop::format1
