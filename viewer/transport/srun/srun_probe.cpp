#include "viewer/transport/srun/srun_probe.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <list>
#include <set>

#include "common/base/strings.hpp"
#include "viewer/transport/srun/slurm_command.hpp"
#include "viewer/transport/srun/slurm_text.hpp"

namespace jobtop {
namespace {

// sstat waits 12 s for a node that does not answer.
constexpr Seconds kStatusTimeout = 25;
// What a task's RSS holds of libraries, which the job does not need room for.
constexpr double kLeastSharedBytes = 4 * kMiB;
constexpr double kMostSharedBytes = 24 * kMiB;
constexpr std::string_view kSlow =
    "Slurm's daemons there answer too slowly; jobtop will try again, or use --launcher ssh";
constexpr std::string_view kFullOfFiles =
    "the job has written about as much as its memory has room for; if that is in /dev/shm, a look could get it killed, "
    "so jobtop stays away (launch.memory_reserve_mb = 0 in your settings overrides that)";
constexpr std::string_view kSilent = "its slurmd does not answer; jobtop will try again";

// A socket with an abstract name is a lock that needs no file, and goes with its process.
Descriptor try_to_take_turn(uid_t owner, const std::string& job) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("jobtop-{}-{}", owner, job).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Descriptor lock(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(lock.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) lock.reset();
  return lock;
}

// In stages, each of which starts when the queries of the last have all been answered.
class JobProbe {
 public:
  JobProbe(EventLoop& loop, SrunJob job, NodeNames nodes, Bytes reserve, NodeShares& shares,
           std::function<void(Probe)> on_result)
      : loop_(loop),
        job_(std::move(job)),
        nodes_(std::move(nodes)),
        reserve_(reserve),
        shares_(shares),
        on_result_(std::move(on_result)) {
    for (const auto& component : job_.components) raw_ids_.push_back(component.raw_id);
    ask_controller();
  }

 private:
  using Stage = void (JobProbe::*)();
  void query(const ChildSpec& spec, Stage next, std::function<void(const Captured&)> take);
  void ask_controller();
  void ask_steps();
  void ask_other_nodes();
  void judge_memory();
  void wait_for_turn();

  EventLoop& loop_;
  SrunJob job_;
  std::vector<std::string> raw_ids_;
  NodeNames nodes_;
  Bytes reserve_;
  NodeShares& shares_;
  std::function<void(Probe)> on_result_;
  std::list<Subscription> queries_;
  std::size_t unanswered_ = 0;
  std::string configuration_;
  std::map<std::string, NodeUsage> usage_;
  std::optional<NodeNames> unasked_;
  NodeNames failed_;
  bool any_answered_ = false;
  std::optional<Seconds> turn_deadline_;
  Probe probe_;
};

void JobProbe::query(const ChildSpec& spec, Stage next, std::function<void(const Captured&)> take) {
  ++unanswered_;
  queries_.push_back(
      run_query(loop_, spec, kStatusTimeout, [this, next, take = std::move(take)](const Captured& answer) {
        take(answer);
        if (--unanswered_ == 0) (this->*next)();
      }));
}

void JobProbe::ask_controller() {
  query(slurm_command({"scontrol", "--details", "show", "job", job_.raw_id}, job_.cluster), &JobProbe::ask_steps,
        [this](const Captured& answer) {
          auto shares = parse_node_shares(answer.output, raw_ids_);
          if (shares.empty() || job_.has_name_of_several_lines) return;
          shares_ = std::move(shares);
          for (const auto& node : nodes_) {
            if (!shares_.contains(node)) probe_.nodes[node].obstacle = "the job no longer has it";
          }
        });
  if (job_.cluster.empty()) return;
  query(slurm_command({"scontrol", "show", "config"}), &JobProbe::ask_steps,
        [this](const Captured& answer) { configuration_ = answer.output; });
}

void JobProbe::ask_steps() {
  if (!job_.cluster.empty() && job_.cluster != setting_of(configuration_, "ClusterName")) {
    // sstat reaches no other cluster, so there only the controller's own suspicion is to be had.
    return query(slurm_command({"sinfo", "--noheader", "--dead", "--Node", "--format=%N"}, job_.cluster),
                 &JobProbe::wait_for_turn, [this](const Captured& answer) {
                   for (const auto node : words(answer.output, "\n")) {
                     probe_.nodes[std::string(node)].obstacle = kSilent;
                   }
                 });
  }
  query(
      slurm_command({"sstat", "--allsteps", "--noheader", "--parsable2", "--noconvert", "--jobs=" + join(raw_ids_, ","),
                     "--format=JobID,NodeList,NTasks,TRESUsageInTot,MaxRSS,TRESUsageOutTot"}),
      &JobProbe::ask_other_nodes, [this](const Captured& answer) {
        usage_ = parse_node_usage(lines_of_jobs(answer.output, raw_ids_));
        for (const auto& entry : usage_) {
          probe_.peak_bytes = std::max(probe_.peak_bytes, entry.second.task_peak_bytes);
        }
        for (const auto& node : parse_silent_nodes(answer.errors)) {
          // It took the connection, so perhaps only a slurmstepd is starved, which shares the job's CPUs and memory.
          const bool is_slow = contains(answer.errors, fmt::format("slurm_receive_msgs: [[{}]", node));
          probe_.nodes[node].obstacle = is_slow ? kSlow : kSilent;
        }
        // A step with a silent node gives no line at all.
        if (usage_.empty() || answer.status != 0 || !answer.errors.empty()) return;
        for (const auto& node : nodes_) {
          probe_.nodes[node].is_vacant = !usage_.contains(node) || !usage_[node].has_step;
        }
      });
}

// sstat asks only nodes with a step, and waits for that step. This asks slurmd alone, where Slurm was built with
// --enable-multiple-slurmd, as Debian's is; elsewhere it asks this machine every time, so either none answers or all
// do.
void JobProbe::ask_other_nodes() {
  constexpr std::size_t kMostAtOnce = 16;
  constexpr std::size_t kMostNodes = 256;
  if (!unasked_) {
    unasked_.emplace();
    for (const auto& node : nodes_) {
      const auto& obstacle = probe_.nodes[node].obstacle;
      if (obstacle == kSlow || (obstacle.empty() && !usage_.contains(node))) unasked_->push_back(node);
    }
    if (unasked_->size() > kMostNodes) unasked_->clear();
    // One that is known to live shows whether the question works here.
    if (!unasked_->empty() && !usage_.empty()) unasked_->push_back(usage_.begin()->first);
  } else if (!any_answered_) {
    unasked_->clear();
  }
  if (unasked_->empty()) {
    for (const auto& node : any_answered_ ? failed_ : NodeNames()) probe_.nodes[node].obstacle = kSilent;
    return judge_memory();
  }
  for (; !unasked_->empty() && unanswered_ < kMostAtOnce; unasked_->pop_back()) {
    query(slurm_command({"env", "SLURMD_NODENAME=" + unasked_->back(), "scontrol", "show", "slurmd"}),
          &JobProbe::ask_other_nodes, [this, node = unasked_->back()](const Captured& answer) {
            any_answered_ = any_answered_ || contains(answer.output, "Slurmd PID");
            auto& obstacle = probe_.nodes[node].obstacle;
            if (obstacle == kSlow && split(setting_of(answer.output, "Hostname"), '.').front() == node) {
              obstacle.clear();
            }
            if (contains(answer.errors, "slurmd_status")) failed_.push_back(node);
          });
  }
}

void JobProbe::judge_memory() {
  for (const auto& [node, usage] : usage_) {
    const auto limit = shares_.contains(node) ? shares_[node].memory_bytes : 0;
    if (limit == 0 || usage.resident_bytes == 0) continue;
    probe_.nodes[node].has_room = usage.resident_bytes < limit - limit / 4;
    if (reserve_ > 0 && job_.site.usage_shows_danger && !may_be_full(usage, limit, reserve_) &&
        may_be_full_of_files(usage, limit, reserve_)) {
      probe_.nodes[node].obstacle = kFullOfFiles;
    }
    if (reserve_ == 0 || !job_.site.usage_shows_danger || !may_be_full(usage, limit, reserve_)) continue;
    const auto used = static_cast<double>(usage.resident_bytes) - kLeastSharedBytes * usage.tasks;
    probe_.nodes[node].full_at = {.scope = LimitScope::kJob,
                                  .limit_bytes = limit,
                                  .used_bytes = std::min(limit, static_cast<Bytes>(used)),
                                  .is_estimate = true};
  }
  wait_for_turn();
}

void JobProbe::wait_for_turn() {
  // Whoever holds it longer is stopped, or no jobtop.
  constexpr Seconds kTurnTimeout = 5;
  auto lock = try_to_take_turn(loop_.child_user().value_or(getuid()), job_.cluster + job_.raw_id);
  if (!lock && errno == EADDRINUSE &&
      loop_.now() < *(turn_deadline_ = turn_deadline_.value_or(loop_.now() + kTurnTimeout))) {
    queries_ = {loop_.after(0.02, [this] { wait_for_turn(); })};
    return;
  }
  probe_.turn = std::make_shared<Descriptor>(std::move(lock));
  std::exchange(on_result_, nullptr)(std::move(probe_));
}

}  // namespace

// Each line starts with "7.".
std::string lines_of_jobs(std::string_view answer, const std::vector<std::string>& raw_ids) {
  std::string kept;
  for (const auto line : words(answer, "\n")) {
    if (std::count(raw_ids.begin(), raw_ids.end(), line.substr(0, line.find('.'))) > 0) kept.append(line).append("\n");
  }
  return kept;
}

// "     Nodes=n[1-2] CPU_IDs=0-1 Mem=800 GRES=gpu:a100:2(IDX:0-1),nic:1"
NodeShares parse_node_shares(std::string_view text, const std::vector<std::string>& raw_ids) {
  NodeShares shares;
  std::set<std::string_view> records;
  std::set<std::string_view> lists;
  std::string_view id;
  bool is_in_list = false;
  for (const auto line : words(text, "\n")) {
    if (line.starts_with("JobId=")) {
      id = value_after(line, "JobId=");
      if (!records.insert(id).second) return {};
    }
    const bool was_in_list = std::exchange(is_in_list, trim(line).starts_with("Nodes=") && contains(line, " CPU_IDs="));
    if (!is_in_list || std::count(raw_ids.begin(), raw_ids.end(), id) == 0) continue;
    if (!was_in_list && !lists.insert(id).second) return {};
    NodeGrant share{parse_number<std::uint32_t>(value_after(line, " Mem=")).value_or(0) * kMiB};
    for (const auto resource : words(value_after(line, " GRES="), ",")) {
      const auto parts = split(resource.substr(0, resource.find('(')), ':');
      if (parts.front() != "gpu") continue;
      share.gpus += parse_number<std::uint32_t>(parts.back())
                        .value_or(parse_number<std::uint32_t>(value_after(resource, "CNT:", ")")).value_or(0));
    }
    for (const auto resource : split(value_after(line, " GRES="), ')')) {
      const auto name = resource.substr(0, resource.find('('));
      if (!name.substr(name.rfind(',') + 1).starts_with("gpu")) continue;
      share.gpu_numbers |= IdSet::parse(value_after(resource, "(IDX:", "")).value_or(IdSet());
    }
    for (const auto& node : hosts_in(value_after(line, "Nodes="))) shares.emplace(node, share);
  }
  return shares;
}

// "7.0|n[1-2]|4|cpu=00:00:01,mem=16236K|5120K|fs/disk=4096"
std::map<std::string, NodeUsage> parse_node_usage(std::string_view text) {
  std::map<std::string, NodeUsage> usage;
  for (const auto line : words(text, "\n")) {
    const auto fields = split(line, '|');
    const auto nodes = fields.size() == 6 ? hosts_in(fields[1]) : NodeNames();
    for (const auto& node : nodes) {
      auto& sum = usage[node];
      const auto count = static_cast<double>(nodes.size());
      sum.has_step = sum.has_step || !fields[0].ends_with(".extern");
      sum.resident_bytes += parse_bytes(value_after(fields[3], ",mem=", ",")) / nodes.size();
      sum.mapped_bytes += parse_bytes(value_after(fields[3], ",vmem=", ",")) / nodes.size();
      sum.written_bytes += parse_bytes(value_after(fields[5], "fs/disk=", ",")) / nodes.size();
      sum.task_peak_bytes = std::max(sum.task_peak_bytes, parse_bytes(fields[4]));
      sum.tasks += parse_number<std::uint32_t>(fields[2]).value_or(0) / count;
    }
  }
  return usage;
}

// "sstat: error: slurm_job_step_stat: unknown return given from n2: 9001 rc = Communication connection failure"
NodeNames parse_silent_nodes(std::string_view sstat_errors) {
  NodeNames silent;
  for (const auto line : words(sstat_errors, "\n")) {
    const auto node = value_after(line, contains(line, "given from ") ? "given from " : "the request to ", ": ");
    const auto reason = lower_case(value_after(line, "rc = ", "\n"));
    if (!node.empty() &&
        (contains(reason, "communication") || contains(reason, "connect") || contains(reason, "timed out") ||
         contains(reason, "zero bytes") || contains(reason, "find an address"))) {
      silent.emplace_back(node);
    }
  }
  return silent;
}

bool may_be_full(const NodeUsage& usage, Bytes limit, Bytes reserve) {
  // PyTorch's RSS has over 100 MB of its libraries, which it maps by the gigabyte.
  constexpr double kMostUntouchedBytes = 300 * kMiB;
  if (static_cast<double>(saturating_sub(usage.mapped_bytes, usage.resident_bytes)) >
      kMostUntouchedBytes * usage.tasks) {
    return false;
  }
  const auto excess = static_cast<double>(usage.resident_bytes) - static_cast<double>(limit);
  return excess + static_cast<double>(reserve) >= kLeastSharedBytes * usage.tasks &&
         excess <= kMostSharedBytes * usage.tasks;
}

bool may_be_full_of_files(const NodeUsage& usage, Bytes limit, Bytes reserve) {
  auto with_files = usage;
  with_files.resident_bytes += usage.written_bytes;
  with_files.mapped_bytes += usage.written_bytes;
  return usage.written_bytes > reserve && may_be_full(with_files, limit, reserve);
}

Subscription probe_job(EventLoop& loop, const SrunJob& job, const NodeNames& nodes, Bytes reserve, NodeShares& shares,
                       std::function<void(Probe)> on_result) {
  return std::make_shared<JobProbe>(loop, job, nodes, reserve, shares, std::move(on_result));
}

}  // namespace jobtop
