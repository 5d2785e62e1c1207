// Which processes of the node are the watched ones.
#pragma once

#include <regex.h>

#include <set>

#include "collector/kernel/blocking_calls.hpp"
#include "collector/kernel/cgroup_paths.hpp"
#include "collector/sampling/identity.hpp"
#include "collector/sampling/process_meter.hpp"

namespace jobtop {

enum class Relation : std::uint8_t {
  kUndecided,
  kMember,
  // The user's, and in no job.
  kOutside,
  // Another job's, or not asked for.
  kStranger,
  // This jobtop's or another's, with what they have started.
  kJobtops,
};

struct Tracked {
  ProcessMeter meter;
  Relation relation = Relation::kUndecided;
  std::string step;
  std::optional<Identity> identity;
  std::future<Identity> pending_identity;
  // What `identity` was read for; an exec changes one or both.
  std::uint64_t identified_image = 0;
  std::string identified_name;
  Seconds decided_at = 0;
  bool has_been_put_off = false;
  // What the name of its cgroup suggests.
  std::optional<RankClaim> task;
};

class ProcessTable {
 public:
  ProcessTable(std::shared_ptr<Kernel> kernel, Scope scope);

  // Finds new processes, drops those that have gone, and refreshes the meters of members and outsiders.
  // `last_pid` is the one most recently given out on the node: while it stands still, nothing can be new.
  void update(SampleTime time, Pid last_pid);

  std::map<Pid, Tracked>& processes() { return processes_; }
  // For a task that has overwritten its environment before we came; null if its number cannot be trusted.
  const RankClaim* claim_by_cgroup(const Tracked& process) const;
  const std::map<Pid, Tracked>& processes() const { return processes_; }
  // Null without a scheduler.
  const Membership* membership() const { return membership_; }
  // The PIDs of other users' processes.
  std::vector<Pid> foreign_pids() const;
  // The text of /proc/PID/cgroup for a member, or for the collector if that is inside the job; and the name of the
  // job's.
  const std::string& member_cgroups() const { return member_cgroups_; }
  const std::string& job_directory() const { return job_directory_; }
  // The collector's own step, if that is a step apart from the job's work.
  const std::string& side_step() const { return side_step_; }
  // The job's CPU count on this node, if the collector runs in a step that was given them all.
  std::optional<std::uint32_t> own_cpu_count() const { return own_cpu_count_; }
  // The job's CPUs, if the collector was started with them as its mask.
  const std::optional<CpuSet>& own_cpus() const { return own_cpus_; }
  const NodeShare& share() const { return scope_.share; }
  BlockingCalls& blocking_calls() { return blocking_calls_; }

 private:
  struct Foreign {
    std::uint64_t inode = 0;
    Seconds first_seen = 0;
    Seconds checked_at = 0;
  };

  void scan(Seconds now);
  void identify(Tracked& process);
  void decide(Tracked& process, Seconds now);
  Relation relation_in_job(Tracked& process);
  Relation relation_by_ancestry(Tracked& process);
  Relation relation_without_ancestors(Tracked& process);
  std::set<std::string> extra_groups_of(Pid pid);
  std::optional<JobStep> ask_shepherd(Pid pid);
  bool descends_from_root(const Tracked& process) const;
  bool is_own_job(const std::string& id) const;
  bool is_jobtops(const Tracked& process) const;

  std::shared_ptr<Kernel> kernel_;
  Scope scope_;
  const Membership* membership_ = membership_of(scope_.scheduler);
  std::shared_ptr<regex_t> name_pattern_;
  BlockingCalls blocking_calls_;
  std::map<Pid, Tracked> processes_;
  std::map<Pid, Foreign> foreign_;
  std::vector<Pid> own_ancestors_;
  std::optional<ProcessId> root_;
  std::string member_cgroups_;
  std::string job_directory_;
  std::string side_step_;
  std::optional<std::uint32_t> own_cpu_count_;
  std::optional<CpuSet> own_cpus_;
  Pid scanned_last_pid_ = -1;
  Seconds scanned_at_ = 0;
  Seconds rescan_until_ = 0;
};

}  // namespace jobtop
