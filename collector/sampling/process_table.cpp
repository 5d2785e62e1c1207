#include "collector/sampling/process_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// A new process can still change its user, cgroup or program; an old one rarely does.
constexpr Seconds kSettlingTime = 5;
constexpr Seconds kRecheckPeriod = 30;
constexpr Seconds kIdentityTimeout = 0.25;
constexpr int kMostAncestors = 64;

}  // namespace

ProcessTable::ProcessTable(std::shared_ptr<Kernel> kernel, Scope scope)
    : kernel_(std::move(kernel)), scope_(std::move(scope)) {
  if (!scope_.name_pattern.empty()) {
    auto compiled = std::make_unique<regex_t>();
    if (regcomp(compiled.get(), scope_.name_pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
      throw Failure(fmt::format("'{}' is no regular expression; see regex(7)", scope_.name_pattern));
    }
    name_pattern_.reset(compiled.release(), [](regex_t* pattern) {
      regfree(pattern);
      delete pattern;
    });
  }
  for (Pid pid = kernel_->own_pid(); pid > 1 && own_ancestors_.size() < kMostAncestors;) {
    own_ancestors_.push_back(pid);
    const auto stat = read_task_stat(*kernel_, process_path(pid, "stat")).value_or(TaskStat());
    if (membership_ != nullptr && membership_->traits().shepherd_has_the_cpus && !own_cpus_ &&
        stat.name == membership_->traits().shepherd && is_own_job(ask_shepherd(pid).value_or(JobStep()).job)) {
      own_cpus_ = kernel_->affinity(pid);
    }
    pid = stat.ppid;
  }
  if (scope_.kind == ScopeKind::kTree) {
    const auto stat = read_task_stat(*kernel_, process_path(scope_.root, "stat"));
    if (!stat) throw Failure(fmt::format("there is no process {} that you may see; check it with ps", scope_.root));
    root_ = ProcessId{scope_.root, stat->start_ticks};
  }

  const std::string cgroups(
      kernel_->read(process_path(root_ ? root_->pid : kernel_->own_pid(), "cgroup")).value_or(""));
  if (membership_ == nullptr) {
    member_cgroups_ = cgroups;
    return;
  }
  const auto own = read_identity(*kernel_, kernel_->own_pid(), membership_, {});
  const auto place = membership_->place_of(cgroups);
  const bool inside_job = is_own_job(own.in_job.job);
  if (inside_job && own.is_helper) {
    own_cpu_count_ =
        parse_number<std::uint32_t>(own.program->variable(membership_->traits().cpu_count_variable).value_or(""));
  }
  // A site may put an ssh session into a job's cgroup without giving it the job's variables.
  if (place && (inside_job || is_own_job(place->job))) {
    member_cgroups_ = cgroups;
    job_directory_ = place->job_directory;
    if (own.is_helper && parse_number<Rank>(place->step)) side_step_ = place->step;
  }
}

bool ProcessTable::is_own_job(const std::string& id) const {
  return std::find(scope_.job_ids.begin(), scope_.job_ids.end(), id) != scope_.job_ids.end();
}

std::vector<Pid> ProcessTable::foreign_pids() const {
  std::vector<Pid> pids;
  pids.reserve(foreign_.size());
  for (const auto& entry : foreign_) pids.push_back(entry.first);
  return pids;
}

void ProcessTable::scan(Seconds now) {
  const bool first = scanned_last_pid_ < 0;
  std::map<Pid, Foreign> still_foreign;
  for (const auto& entry : kernel_->list_numbers("/proc")) {
    if (processes_.contains(entry.number)) continue;
    auto known = foreign_.extract(entry.number);
    const bool is_new = !known || known.mapped().inode != entry.inode;
    auto foreign = is_new ? Foreign{entry.inode, now, now} : known.mapped();
    if (is_new || now - foreign.first_seen < kSettlingTime || now - foreign.checked_at > kRecheckPeriod) {
      foreign.checked_at = now;
      // The directory belongs to the process's user even when its files do not.
      if (root_ || kernel_->owner(process_path(entry.number, "")) == kernel_->own_uid()) {
        auto stat = read_task_stat(*kernel_, process_path(entry.number, "stat"));
        if (stat && !stat->is_kernel_thread) {
          const ProcessId id{entry.number, stat->start_ticks};
          processes_.emplace(entry.number, Tracked{.meter = ProcessMeter(id, std::move(*stat))});
          continue;
        }
      }
    }
    if (is_new) rescan_until_ = now + (first ? 1 : kSettlingTime);
    still_foreign.emplace_hint(still_foreign.end(), entry.number, foreign);
  }
  foreign_ = std::move(still_foreign);
  scanned_at_ = now;
}

void ProcessTable::identify(Tracked& process) {
  const auto& stat = process.meter.stat();
  const bool outdated = process.identified_image != stat.image || process.identified_name != stat.name;
  // A zombie has no memory left to read, so what was known of it stands.
  const bool wanted = !process.identity || (outdated && stat.state != 'Z');
  if (wanted && !process.pending_identity.valid()) {
    process.pending_identity = blocking_calls_.run(
        [kernel = kernel_, pid = living_thread_of(*kernel_, process.meter.id().pid, stat), membership = membership_,
         variables = scope_.variables] { return read_identity(*kernel, pid, membership, variables); },
        kIdentityTimeout);
    if (process.pending_identity.valid()) {
      process.identified_image = stat.image;
      process.identified_name = stat.name;
    }
  }
  if (is_ready(process.pending_identity)) {
    auto identity = process.pending_identity.get();
    // A program may overwrite its environment, to make room for a title.
    if (process.identity && !identity.claim) identity.claim = process.identity->claim;
    if (process.identity && identity.in_job.job.empty()) identity.in_job = process.identity->in_job;
    process.identity = std::move(identity);
    process.decided_at = 0;
  }
}

bool ProcessTable::is_jobtops(const Tracked& process) const {
  const auto& name = process.meter.stat().name;
  if (name == "jobtop" || name == "jobtop-collecto" || (process.identity && process.identity->is_helper)) return true;
  return name.starts_with("sshd") &&
         std::find(own_ancestors_.begin(), own_ancestors_.end(), process.meter.id().pid) != own_ancestors_.end();
}

bool ProcessTable::descends_from_root(const Tracked& process) const {
  const auto* link = &process;
  for (int depth = 0; depth < kMostAncestors; ++depth) {
    // A member stays one when its parent has gone.
    if (link->meter.id() == root_ || link->relation == Relation::kMember) return true;
    const auto parent = processes_.find(link->meter.stat().ppid);
    if (parent == processes_.end()) return false;
    link = &parent->second;
  }
  return false;
}

std::optional<JobStep> ProcessTable::ask_shepherd(Pid pid) {
  auto title = blocking_calls_.run(
      [kernel = kernel_, pid] { return kernel->read_slowly(process_path(pid, "cmdline"), 400); }, kIdentityTimeout);
  return membership_->step_of_shepherd(is_ready(title) ? title.get().value_or("") : "");
}

// Those that the user's login does not have.
std::set<std::string> ProcessTable::extra_groups_of(Pid pid) {
  const auto groups_of = [&](Pid whose) {
    const auto listed =
        words(value_after(kernel_->read(process_path(whose, "status")).value_or(""), "\nGroups:", "\n"));
    return std::set<std::string>(listed.begin(), listed.end());
  };
  auto groups = groups_of(pid);
  for (const auto& usual : groups_of(kernel_->own_pid())) groups.erase(usual);
  // "Gid: real effective saved file"
  const auto status = kernel_->read(process_path(pid, "status")).value_or("");
  for (const auto primary : words(value_after(status, "\nGid:", "\n"))) groups.erase(std::string(primary));
  return groups;
}

// An orphan, one whose shepherd does not name its job, or one whose ancestors hidepid hides.
Relation ProcessTable::relation_without_ancestors(Tracked& process) {
  if (!process.identity) return Relation::kUndecided;
  if (const auto& told = process.identity->in_job; !told.job.empty()) {
    process.step = told.step;
    return is_own_job(told.job) ? Relation::kMember : Relation::kStranger;
  }
  const auto groups =
      membership_->traits().tracks_by_group ? extra_groups_of(process.meter.id().pid) : std::set<std::string>();
  if (groups.empty()) return Relation::kOutside;
  // The members with which to compare it may come after it.
  if (!std::exchange(process.has_been_put_off, true)) return Relation::kUndecided;
  for (const auto& [pid, other] : processes_) {
    // Each task has another group, which all that it starts inherit.
    if (other.relation != Relation::kMember || processes_.contains(other.meter.stat().ppid)) continue;
    if (extra_groups_of(pid) != groups) continue;
    process.step = other.step;
    return Relation::kMember;
  }
  return Relation::kStranger;
}

// For sites without cgroups.
Relation ProcessTable::relation_by_ancestry(Tracked& process) {
  const auto named = process.identity ? process.identity->in_job.job : "";
  bool has_other_shepherd = false;
  // From itself, because a shepherd may be the user's own process.
  Pid pid = process.meter.id().pid;
  for (int depth = 0; pid > 1 && depth < kMostAncestors; ++depth) {
    const auto known = processes_.find(pid);
    if (depth > 0 && known != processes_.end() && known->second.relation == Relation::kMember) {
      process.step = known->second.step;
      return Relation::kMember;
    }
    const auto stat = depth == 0 ? process.meter.stat() : read_task_stat(*kernel_, process_path(pid, "stat"));
    if (!stat) break;
    if (stat->name.starts_with("sshd") && !has_other_shepherd) {
      return named.empty() || is_own_job(named) ? Relation::kOutside : Relation::kStranger;
    }
    // A job may run a scheduler of its own, so one shepherd may descend from another.
    if (const auto told = stat->name == membership_->traits().shepherd ? ask_shepherd(pid) : std::nullopt) {
      process.step = told->step;
      if (is_own_job(told->job)) return Relation::kMember;
      has_other_shepherd = true;
    }
    pid = stat->ppid;
  }
  return has_other_shepherd ? Relation::kStranger : relation_without_ancestors(process);
}

Relation ProcessTable::relation_in_job(Tracked& process) {
  const auto& stat = process.meter.stat();
  // cgroup v1 shows a zombie in the root group, so it goes with its parent.
  if (stat.state == 'Z' && stat.thread_count <= 1) {
    const auto parent = processes_.find(stat.ppid);
    if (process.relation == Relation::kMember || parent == processes_.end()) return process.relation;
    process.step = parent->second.step;
    return parent->second.relation == Relation::kMember ? Relation::kMember : Relation::kStranger;
  }
  const std::string cgroups(
      kernel_->read(process_path(living_thread_of(*kernel_, process.meter.id().pid, stat), "cgroup")).value_or(""));
  const auto place = membership_->place_of(cgroups);
  if (!place && job_directory_.empty()) return relation_by_ancestry(process);
  if (!place) {
    const bool is_anothers =
        process.identity && !process.identity->in_job.job.empty() && !is_own_job(process.identity->in_job.job);
    return is_anothers ? Relation::kStranger : Relation::kOutside;
  }

  const bool ours = !place->job.empty() ? is_own_job(place->job)
                                        : place->job_directory == job_directory_ ||
                                              (process.identity && is_own_job(process.identity->in_job.job));
  if (!ours || (place->job_directory == job_directory_ && !side_step_.empty() && place->step == side_step_)) {
    return Relation::kStranger;
  }
  if (job_directory_.empty()) {
    job_directory_ = place->job_directory;
    member_cgroups_ = cgroups;
  }
  process.step = place->step;
  if (place->task) process.task = {*place->task, RankSource::kScheduler, place->step};
  return Relation::kMember;
}

// A scheduler may number these groups from 0 on every node, which is right only on the first.
const RankClaim* ProcessTable::claim_by_cgroup(const Tracked& process) const {
  if (!process.task || !process.identity || !process.identity->in_job.job.empty() ||
      processes_.contains(process.meter.stat().ppid)) {
    return nullptr;
  }
  const auto is_task_0 = [&](const auto& entry) {
    return entry.second.task && entry.second.task->rank == 0 && entry.second.step == process.step;
  };
  return membership_->is_first_node() || std::none_of(processes_.begin(), processes_.end(), is_task_0) ? &*process.task
                                                                                                       : nullptr;
}

void ProcessTable::decide(Tracked& process, Seconds now) {
  process.decided_at = now;
  if (root_ && !descends_from_root(process)) {
    process.relation = is_jobtops(process) ? Relation::kJobtops : Relation::kStranger;
    return;
  }
  identify(process);
  process.decided_at = now;
  const auto matches_name = [&](const std::string& text) {
    return regexec(name_pattern_.get(), text.c_str(), 0, nullptr, 0) == 0;
  };
  const bool filtered_out =
      (name_pattern_ && !matches_name(process.meter.stat().name) &&
       !(process.identity && matches_name(process.identity->program->command))) ||
      (!scope_.variables.empty() && !(process.identity && process.identity->has_wanted_variables));
  if (is_jobtops(process)) {
    process.relation = Relation::kJobtops;
  } else if (filtered_out) {
    process.relation = Relation::kStranger;
  } else {
    process.relation = membership_ != nullptr ? relation_in_job(process) : Relation::kMember;
  }
  if (process.relation == Relation::kMember && membership_ != nullptr && membership_->traits().has_steps_in_variables) {
    if (process.identity && !process.identity->in_job.job.empty()) process.step = process.identity->in_job.step;
    if (process.step.empty()) process.step = "task";
  }
  if (process.relation == Relation::kOutside) process.step = kOutsideStep;
}

void ProcessTable::update(SampleTime time, Pid last_pid) {
  const auto now = time.now;
  // The dead go first, so that a scan can find the new owners of their PIDs.
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    entry = entry->second.meter.refresh(*kernel_, time) ? std::next(entry) : processes_.erase(entry);
  }
  if (last_pid == 0 || last_pid != scanned_last_pid_ || now < rescan_until_ || now - scanned_at_ > kRecheckPeriod) {
    scan(now);
    scanned_last_pid_ = last_pid;
  }

  std::vector<Pid> stillborn;
  for (auto& [pid, process] : processes_) {
    const bool is_new = process.relation == Relation::kUndecided && process.decided_at == 0;
    if (is_new && !process.meter.refresh(*kernel_, time)) {
      stillborn.push_back(pid);
      continue;
    }
    if (!is_new && (process.identity || process.pending_identity.valid() || !root_)) identify(process);
    // Its PID spreads the rechecks over time.
    const bool due = now - process.decided_at > kRecheckPeriod + pid % 30 || process.decided_at == 0;
    if (due || process.relation == Relation::kUndecided || process.meter.age(process.decided_at) < 1) {
      decide(process, now);
    }
  }
  for (const Pid pid : stillborn) processes_.erase(pid);
}

}  // namespace jobtop
