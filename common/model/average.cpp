#include "common/model/average.hpp"

#include <algorithm>

namespace jobtop {
namespace {

// Folds the mean of an earlier time into a later figure.
struct Blend {
  float earlier_share = 0;

  void operator()(float& later, float earlier) const { later += (earlier - later) * earlier_share; }
  void operator()(std::optional<float>& later, std::optional<float> earlier) const {
    if (later && earlier) (*this)(*later, *earlier);
  }
};

ThreadState idle_copy(ThreadState task) {
  if (task.cpu_percent) task.cpu_percent = 0;
  if (task.wait_percent) task.wait_percent = 0;
  if (task.system_percent) task.system_percent = 0;
  return task;
}

void blend_times(ThreadState& later, const ThreadState& earlier, Blend blend) {
  blend(later.cpu_percent, earlier.cpu_percent);
  blend(later.wait_percent, earlier.wait_percent);
  blend(later.system_percent, earlier.system_percent);
}

// A thread that one side does not list was not busy then. Both lists are sorted by id.
void blend_threads(std::vector<ThreadState>& later, const std::vector<ThreadState>& earlier, Blend blend) {
  const auto by_id = [](const ThreadState& a, const ThreadState& b) { return a.tid < b.tid; };
  const auto listed = std::ssize(later);
  for (auto& thread : later) {
    const auto before = std::lower_bound(earlier.begin(), earlier.end(), thread, by_id);
    blend_times(thread, before != earlier.end() && before->tid == thread.tid ? *before : idle_copy(thread), blend);
  }
  for (const auto& before : earlier) {
    if (std::binary_search(later.begin(), later.begin() + listed, before, by_id)) continue;
    auto thread = idle_copy(before);
    blend_times(thread, before, blend);
    if (thread.demand() >= 1) later.push_back(std::move(thread));
  }
  std::inplace_merge(later.begin(), later.begin() + listed, later.end(), by_id);
}

template <class Action>
void for_each_mean(Action action) {
  for (const auto& figure : kFigures) {
    if (figure.averaging != Averaging::kLast) action(std::get<0>(figure.member), figure.averaging);
  }
}

void blend_process(ProcessState& later, const ProcessState& earlier, Blend blend) {
  for_each_mean([&](auto member, Averaging /*averaging*/) { blend(later.*member, earlier.*member); });
  for (const auto& name : kActivities) {
    // A share that is unknown because sampling had only begun must not linger.
    if (later.time && earlier.time && earlier.mpi_percent) {
      blend((*later.time)[name.activity], (*earlier.time)[name.activity]);
    }
  }
  blend_threads(later.threads, earlier.threads, blend);
}

ProcessState absent_copy(ProcessState process) {
  for_each_mean([&](auto member, Averaging averaging) {
    if (process.*member) process.*member = averaging == Averaging::kMean ? std::optional(0.0F) : std::nullopt;
  });
  process.time.reset();
  process.threads.clear();
  return process;
}

void blend_file_system(FileSystemState& later, const FileSystemState& earlier, Blend blend) {
  blend(later.read_bytes_per_second, earlier.read_bytes_per_second);
  blend(later.write_bytes_per_second, earlier.write_bytes_per_second);
  // A mean over requests, not over time.
  const auto waiting = [](auto& system) {
    return system.latency_microseconds.value_or(0) * system.requests_per_second.value_or(0);
  };
  if (!later.requests_per_second || !earlier.requests_per_second) return;
  auto all_waiting = waiting(later);
  blend(all_waiting, waiting(earlier));
  blend(*later.requests_per_second, *earlier.requests_per_second);
  if (*later.requests_per_second > 0) later.latency_microseconds = all_waiting / *later.requests_per_second;
}

void blend_node_figures(NodeState& later, const NodeState& earlier, Blend blend) {
  for (auto& cpu : later.cpus) {
    if (const auto* before = earlier.cpu(cpu.id)) {
      blend(cpu.busy_percent, before->busy_percent);
      blend(cpu.job_percent, before->job_percent);
    }
  }
  for (auto& gpu : later.gpus) {
    for (const auto& before : earlier.gpus) {
      if (before.id != gpu.id) continue;
      blend(gpu.busy_percent, before.busy_percent);
      blend(gpu.power_watts, before.power_watts);
      blend(gpu.memory_busy_percent, before.memory_busy_percent);
      blend(gpu.sm_percent, before.sm_percent);
      blend(gpu.tensor_percent, before.tensor_percent);
    }
  }
  for (auto& link : later.links) {
    for (const auto& before : earlier.links) {
      if (before.name != link.name) continue;
      blend(link.received_bytes_per_second, before.received_bytes_per_second);
      blend(link.sent_bytes_per_second, before.sent_bytes_per_second);
    }
  }
  for (auto& system : later.file_systems) {
    for (const auto& before : earlier.file_systems) {
      if (before.mount_point == system.mount_point) blend_file_system(system, before, blend);
    }
  }
  blend(later.job_cpu_percent, earlier.job_cpu_percent);
  blend(later.collector_cpu_percent, earlier.collector_cpu_percent);
  blend(later.memory.stall_percent, earlier.memory.stall_percent);
  blend(later.memory.refault_bytes_per_second, earlier.memory.refault_bytes_per_second);
  if (later.quota && earlier.quota) {
    blend(later.quota->throttled_percent, earlier.quota->throttled_percent);
    blend(later.quota->throttled_seconds_per_second, earlier.quota->throttled_seconds_per_second);
  }
}

}  // namespace

void Average::add(const NodeState& next) {
  NodeState later = next;
  if (!empty()) {
    later.interval += mean_.interval;
    const Blend whole{static_cast<float>(mean_.interval / later.interval)};
    blend_node_figures(later, mean_, whole);
    for (auto& process : later.processes) {
      const auto* before = mean_.find(process.id.pid);
      if (before != nullptr && before->id != process.id) before = nullptr;
      if (departed_ == Departed::kKeep) {
        blend_process(process, before != nullptr ? *before : absent_copy(process), whole);
      } else if (before != nullptr) {
        const auto seen_for = std::clamp(before->age, 0.0, mean_.interval);
        blend_process(process, *before, Blend{static_cast<float>(seen_for / (seen_for + next.interval))});
      }
    }
    if (departed_ == Departed::kKeep) {
      for (const auto& before : mean_.processes) {
        if (before.threads.empty() || next.find(before.id.pid) != nullptr) continue;
        auto& gone = later.processes.emplace_back(absent_copy(before));
        gone.state = kDepartedState;
        blend_process(gone, before, whole);
      }
      std::inplace_merge(later.processes.begin(), later.processes.begin() + std::ssize(next.processes),
                         later.processes.end(), [](const auto& a, const auto& b) { return a.id.pid < b.id.pid; });
    }
  }
  mean_ = std::move(later);
}

}  // namespace jobtop
