// Slurm.

#include <fmt/format.h>

#include "collector/kernel/proc_files.hpp"
#include "collector/membership/membership.hpp"
#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"

namespace jobtop {
namespace {

// "job_123", or the opaque name that 26.05 gives instead.
bool is_job_directory(std::string_view name, std::string_view parent) {
  if (name.starts_with("job_")) return parse_number<std::uint32_t>(name.substr(4)).has_value();
  return name.size() == 14 && name.starts_with('s') && parent.ends_with("slurmstepd.scope") &&
         name.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == std::string_view::npos;
}

class SlurmMembership : public Membership {
 public:
  Traits traits() const override {
    return {.kind = SchedulerKind::kSlurm,
            .job_variable = "SLURM_JOB_ID",
            .node_variable = "SLURMD_NODENAME",
            .cpu_count_variable = "SLURM_CPUS_ON_NODE",
            .local_task_variable = "SLURM_LOCALID",
            .end_time_variable = "SLURM_JOB_END_TIME",
            .shepherd = "slurmstepd",
            .memory_setting = "ConstrainRAMSpace=yes",
            .has_steps_in_variables = false};
  }

  std::optional<JobPlace> place_of(std::string_view cgroup_file) const override {
    const auto after = [](std::string_view name, std::string_view prefix) {
      return std::string(name.starts_with(prefix) ? name.substr(prefix.size()) : "");
    };
    std::optional<JobPlace> place;
    // Where one hierarchy has the task's number on the node and another that in the step, the latter is the higher.
    std::optional<Rank> task;
    for (const auto& entry : cgroup_lines(cgroup_file)) {
      task = std::max(task, parse_number<Rank>(after(base_name(entry.path), "task_")));
    }
    if (task > IdSet::kMaxId) task.reset();
    for (const auto& entry : cgroup_lines(cgroup_file)) {
      const auto names = words(entry.path, "/");
      // From the leaf, for a Slurm that itself runs inside another's job.
      for (auto index = names.size(); index-- > 1;) {
        if (!is_job_directory(names[index], names[index - 1])) continue;
        place =
            JobPlace{{after(names[index], "job_"), after(index + 1 < names.size() ? names[index + 1] : "", "step_")},
                     std::string(names[index]),
                     task};
        if (!place->step.empty()) return place;
        break;
      }
    }
    return place;
  }

  Cgroup step_group(const Cgroup& job, std::string_view step) const override {
    return job.child(fmt::format("step_{}", step));
  }

  Cgroup limited_group(const Cgroup& job, std::string_view step) const override {
    return job.is_v2 ? step_group(job, step).child("user") : step_group(job, step);
  }

  JobStep step_in(std::string_view environment) const override {
    return {std::string(environment_lookup(environment, "SLURM_JOB_ID").value_or("")),
            std::string(environment_lookup(environment, "SLURM_STEP_ID").value_or("batch"))};
  }

  // "slurmstepd: [JOB.STEP]"
  std::optional<JobStep> step_of_shepherd(std::string_view command_line) const override {
    const auto parts = words(command_line, std::string_view("[]. \0", 5));
    return parts.size() < 3 ? std::nullopt : std::optional(JobStep{std::string(parts[1]), std::string(parts[2])});
  }

  std::optional<Rank> task_in(std::string_view environment) const override {
    const auto number = [&](std::string_view name) {
      const auto found = parse_number<Rank>(environment_lookup(environment, name).value_or(""));
      return found <= IdSet::kMaxId ? found : std::nullopt;
    };
    // The batch, extern and interactive steps are numbered from the top of the range.
    return number("SLURM_STEP_ID") ? number("SLURM_PROCID") : std::nullopt;
  }

  bool is_first_node() const override {
    static const bool is_first = [] {
      const auto nodes = environment_value("SLURM_JOB_NODELIST");
      return !nodes.empty() && expand_hosts(nodes).front() == environment_value("SLURMD_NODENAME");
    }();
    return is_first;
  }

  // Once it has its step, srun forks a watchdog of the same name.
  bool waits_for_step(const NodeState& node, const ProcessState& process) const override {
    constexpr Seconds kUsualStart = 2;
    return process.name == "srun" && process.age > kUsualStart &&
           std::none_of(node.processes.begin(), node.processes.end(), [&](const ProcessState& other) {
             return other.name == "srun" && (other.ppid == process.id.pid || other.id.pid == process.ppid);
           });
  }

  std::optional<std::pair<CountedBy, Bytes>> memory_unit_of(const Program& program) const override {
    for (const auto& [name, unit] :
         {std::pair("SLURM_MEM_PER_GPU", CountedBy::kGpu), {"SLURM_MEM_PER_CPU", CountedBy::kCpu}}) {
      const auto megabytes = parse_number<std::uint32_t>(program.variable(name).value_or("")).value_or(0);
      if (megabytes > 0) return std::pair(unit, megabytes * kMiB);
    }
    return std::nullopt;
  }

  IdSet gpus_in(std::string_view environment) const override {
    IdSet gpus;
    for (const auto* name : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"}) {
      gpus |= IdSet::parse(environment_lookup(environment, name).value_or("")).value_or(IdSet());
    }
    const auto node = variable_in(environment, "SLURMD_NODENAME");
    for (const auto entry : words(variable_in(environment, kGpusVariable), ";")) {
      const auto parts = split(entry, '=');
      const auto nodes = expand_hosts(parts.front());
      if (std::count(nodes.begin(), nodes.end(), node) > 0) gpus |= IdSet::parse(parts.back()).value_or(IdSet());
    }
    return gpus;
  }

  std::optional<std::string_view> placement_value(std::string_view name, std::string_view value,
                                                  std::string_view environment) const override {
    if (name == "SLURM_CPU_BIND_LIST") {
      // It lists the mask of every task on the node; only this one's is kept.
      const auto masks = split(value, ',');
      const auto task = parse_number<std::size_t>(environment_lookup(environment, "SLURM_LOCALID").value_or("0"));
      return masks[task.value_or(0) % masks.size()];
    }
    // srun sets the first for every task, but only a user's option gives it another type.
    const bool is_kept = (name == "SLURM_CPU_BIND" && !contains(value, "mask_cpu")) ||
                         is_one_of(name, {"SLURM_CPU_BIND_TYPE", "SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK",
                                          "SRUN_CPUS_PER_TASK", "SLURM_LOCALID", "SLURM_HINT", "SLURM_THREADS_PER_CORE",
                                          "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU"});
    return is_kept ? std::optional(value) : std::nullopt;
  }
};

}  // namespace

const Membership& slurm_membership() {
  static const SlurmMembership membership;
  return membership;
}

}  // namespace jobtop
