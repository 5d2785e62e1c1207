// The stored form of the model, version 1. Recordings hold it, so these lists are frozen: the model may change freely,
// but a change here needs a new kFormatVersion, and must still read what older versions wrote.
#pragma once

#include <algorithm>

#include "common/model/job.hpp"
#include "common/model/stack.hpp"
#include "common/wire/coder.hpp"

namespace jobtop {

// Rates travel as tenths, which compress far better than floats.
template <class Coder>
void tenths(Coder& coder, std::optional<float>& figure) {
  std::uint64_t stored = figure ? static_cast<std::uint64_t>(std::clamp(*figure, 0.0F, 1e14F) * 10.0 + 1.5) : 0;
  coder(stored);
  if constexpr (Coder::kReads) {
    Reader::require(stored < 2'000'000'000'000'000);
    figure = stored == 0 ? std::nullopt : std::optional(static_cast<float>(stored - 1) / 10);
  }
}

template <class Coder>
void tenths(Coder& coder, Seconds& duration) {
  auto stored = static_cast<std::uint64_t>(std::llround(std::clamp(duration, 0.0, 1e14) * 10));
  coder(stored);
  if constexpr (Coder::kReads) duration = static_cast<Seconds>(stored) / 10;
}

template <class Coder>
void fields(Coder& coder, IdSet& set) {
  auto count = set.ranges().size();
  coder(count);
  IdSet::Id next = 0;
  for (std::size_t index = 0; index < count; ++index) {
    auto range = Coder::kReads ? IdSet::Range{} : set.ranges()[index];
    coder(range.first, range.last);
    if constexpr (Coder::kReads) {
      Reader::require(next <= range.first && range.first <= range.last && range.last <= IdSet::kMaxId);
      next = range.last + 1;
      set.insert(range);
    }
  }
}

template <class Coder>
void fields(Coder& coder, std::array<float, 3>& load) {
  coder(load[0], load[1], load[2]);
}

template <class Coder>
void fields(Coder& coder, ProcessId& id) {
  coder(id.pid, id.start_ticks);
}

template <class Coder>
void fields(Coder& coder, Variable& variable) {
  coder(variable.name, variable.value);
}

template <class Coder>
void fields(Coder& coder, std::shared_ptr<const Program>& program) {
  bool repeated = program == coder.last_program || (!Coder::kReads && *program == *coder.last_program);
  coder(repeated);
  if constexpr (Coder::kReads) {
    if (!repeated) {
      auto read = std::make_shared<Program>();
      coder(read->command, read->directory, read->variables, read->started_through);
      coder.last_program = std::move(read);
    }
    program = coder.last_program;
  } else if (!repeated) {
    coder(program->command, program->directory, program->variables, program->started_through);
    coder.last_program = program;
  }
}

template <class Coder>
void fields(Coder& coder, ThreadState& thread) {
  coder(thread.tid, thread.name, thread.state, thread.affinity, thread.last_cpu, thread.wchan);
  tenths(coder, thread.cpu_percent);
  tenths(coder, thread.wait_percent);
}

template <class Coder>
void fields(Coder& coder, ProcessState& process) {
  coder(process.id, process.ppid, process.step, process.rank, choice(process.rank_source, RankSource::kOther),
        process.world, process.leads_rank, process.name, process.program, process.state, process.thread_count,
        process.affinity, process.last_cpu, process.rss_bytes, process.anonymous_bytes, process.peak_rss_bytes,
        process.swap_bytes, process.wchan, process.uses_mpi, process.threads);
  for (auto* rate : {&process.cpu_percent, &process.wait_percent, &process.read_bytes_per_second,
                     &process.write_bytes_per_second, &process.major_faults_per_second}) {
    tenths(coder, *rate);
  }
  for (auto* duration : {&process.age, &process.cpu_time, &process.still_for}) tenths(coder, *duration);
}

template <class Coder>
void fields(Coder& coder, CpuState& cpu) {
  coder(cpu.id, cpu.core, cpu.socket, cpu.numa, cpu.allocated);
  if constexpr (Coder::kReads) Reader::require(std::max({cpu.id, cpu.core, cpu.socket, cpu.numa}) <= IdSet::kMaxId);
  tenths(coder, cpu.busy_percent);
  tenths(coder, cpu.job_percent);
}

template <class Coder>
void fields(Coder& coder, MemoryLimit& limit) {
  coder(choice(limit.scope, LimitScope::kCgroup), limit.step, limit.limit_bytes, limit.used_bytes);
}

template <class Coder>
void fields(Coder& coder, MemoryState& memory) {
  coder(memory.limit_bytes, memory.used_bytes, memory.shared_bytes, memory.cache_bytes, memory.swap_bytes,
        memory.node_total_bytes, memory.oom_kills, memory.binding);
  tenths(coder, memory.stall_percent);
  tenths(coder, memory.refault_bytes_per_second);
}

template <class Coder>
void fields(Coder& coder, CpuQuota& quota) {
  coder(quota.cpus, quota.throttled_percent, quota.throttled_seconds_per_second);
}

template <class Coder>
void fields(Coder& coder, Neighbour& neighbour) {
  coder(neighbour.pid, neighbour.uid, neighbour.name, neighbour.cpu_percent);
}

template <class Coder>
void fields(Coder& coder, GpuUser& user) {
  coder(user.pid, user.memory_bytes);
}

template <class Coder>
void fields(Coder& coder, GpuState& gpu) {
  coder(gpu.id, gpu.name, gpu.memory_used_bytes, gpu.memory_total_bytes, gpu.throttling, gpu.users);
  for (auto* figure : {&gpu.busy_percent, &gpu.power_watts, &gpu.temperature_celsius}) tenths(coder, *figure);
}

template <class Coder>
void fields(Coder& coder, NodeState& node) {
  coder(node.time, node.interval, node.load_average, choice(node.allocation, Allocation::kCountOnly), node.granted_cpus,
        node.cpus, node.memory, node.quota, node.processes, node.job_cpu_percent, node.neighbours, node.gpus,
        node.gpu_problem, node.log_paths, node.collector_cpu_percent, node.collector_rss_bytes);
  tenths(coder, node.job_cpu_time);
}

template <class Coder>
void fields(Coder& coder, NodePid& process) {
  coder(process.node, process.pid);
}

template <class Coder>
void fields(Coder& coder, Finding& finding) {
  coder(choice(finding.kind, kLastFindingKind), choice(finding.severity, Severity::kCritical), finding.nodes,
        finding.ranks, finding.processes, finding.summary, finding.evidence, finding.cause, finding.remedy,
        choice(finding.variant, FindingVariant::kKilledForMemory), finding.weight);
}

template <class Coder>
void fields(Coder& coder, QuietRank& quiet) {
  coder(quiet.rank, quiet.pid, choice(quiet.how, Quietness::kTraced), quiet.cpu_percent, quiet.uses_mpi, quiet.wchan);
  if constexpr (Coder::kReads) Reader::require(quiet.rank <= IdSet::kMaxId);
  tenths(coder, quiet.duration);
}

template <class Coder>
void fields(Coder& coder, RankGroup& group) {
  coder(group.world, group.ranks, group.busy, group.quiet);
}

template <class Coder>
void fields(Coder& coder, NodeSummary& summary) {
  coder(summary.process_count, summary.cpu_count, summary.core_count, summary.load_buckets, summary.groups,
        summary.has_batch_work, summary.working, summary.staging, summary.all_stopped, summary.ever_had_processes,
        summary.growing_rank, summary.growth_bytes_per_second);
  tenths(coder, summary.wait_percent);
  for (auto* duration : {&summary.empty_for, &summary.inactive_for, &summary.spinning_for}) tenths(coder, *duration);
}

template <class Coder>
void fields(Coder& coder, NodeReport& report) {
  coder(report.state, report.detailed, report.summary, report.findings);
}

template <class Coder>
void fields(Coder& coder, RankExit& exit) {
  coder(exit.rank, exit.world, exit.process, exit.name, exit.uses_mpi, exit.rss_bytes, exit.time, exit.exit_code,
        exit.signal, exit.with_oom_kill, exit.during_termination);
  if constexpr (Coder::kReads) Reader::require(exit.rank <= IdSet::kMaxId);
}

template <class Coder>
void fields(Coder& coder, Frame& frame) {
  coder(frame.function, frame.module, frame.offset, frame.file, frame.line);
}

template <class Coder>
void fields(Coder& coder, ThreadStack& stack) {
  coder(stack.tid, stack.frames);
}

template <class Coder>
void fields(Coder& coder, ProcessStacks& stacks) {
  coder(stacks.node, stacks.process, stacks.name, stacks.rank, stacks.threads, stacks.problem);
}

template <class Coder>
void fields(Coder& coder, JobInfo& job) {
  coder(job.id, job.name, job.state, job.reason, job.elapsed, job.time_limit);
}

template <class Coder>
void fields(Coder& coder, Node& node) {
  bool has_report = node.report != nullptr;
  coder(node.name, choice(node.status, NodeStatus::kEnded), node.note, node.reported_at, node.exits, has_report);
  if (!has_report) return;
  if constexpr (Coder::kReads) {
    auto report = std::make_shared<NodeReport>();
    coder(*report);
    node.report = std::move(report);
  } else {
    coder(*node.report);
  }
}

template <class Coder>
void fields(Coder& coder, Account& account) {
  coder(choice(account.cause, kLastEndCause), account.rank, account.node, account.summary, account.known,
        account.inferred, account.casualties, account.log_path, account.log_lines);
}

template <class Coder>
void fields(Coder& coder, JobState& state) {
  coder(state.time, state.wall_time, state.interval, state.job, state.nodes, state.findings, state.notice,
        state.lost_frames, state.account);
}

}  // namespace jobtop
