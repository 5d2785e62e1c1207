#include "viewer/transport/srun/srun.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/host_list.hpp"
#include "viewer/transport/srun/slurm_command.hpp"
#include "viewer/transport/srun/srun_probe.hpp"

namespace jobtop {
namespace {

// srun's stdin stalls for every node after 2,048 writes that one node has not taken.
constexpr std::size_t kMostWritesPastAbsence = 1500;

std::string explain_srun(const std::string& complaint, std::optional<int> status) {
  if (status.value_or(0) > 128) {
    return fmt::format("srun was killed by {}; jobtop will try again", signal_name(*status - 128));
  }
  if (contains(complaint, "already completing") || contains(complaint, "has expired")) {
    return "the job is ending or has passed its time limit, so Slurm starts no step in it; a report in a minute will "
           "say how it ended";
  }
  return fmt::format("Slurm did not run jobtop's step ({}); try --launcher ssh", complaint);
}

class SrunTransport : public ShellTransport {
 public:
  SrunTransport(EventLoop& loop, const Settings& settings, SrunJob job)
      : ShellTransport(loop), settings_(settings), job_(std::move(job)) {
    for (const auto& component : job_.components) {
      for (const auto& node : component.nodes) het_groups_.emplace(node, component.het_group);
    }
  }

  // srun gives up on a refused step, so while it lives it is only slow.
  Traits traits() const override {
    return {
        .name = "steps", .start_timeout = 4 * settings_.connect_seconds, .must_leave_vacant_nodes = job_.has_script};
  }
  std::vector<NodeNames> split(const NodeNames& nodes) const override;
  Subscription probe(const NodeNames& nodes, std::function<void(Probe)> on_result) override {
    return probe_job(loop(), job_, nodes, settings_.memory_reserve_mb * kMiB, shares_, std::move(on_result));
  }

 private:
  Command placement_options(const std::string& node, std::size_t alike_nodes) const;
  Command gpu_variable(const NodeNames& nodes) const;
  Carrier carrier_for(const NodeNames& nodes, const Command& on_node) const override;

  Settings settings_;
  SrunJob job_;
  std::map<std::string, std::optional<std::uint32_t>> het_groups_;
  NodeShares shares_;
};

// A step that names no GPUs inherits the job's request, which fits only all of its nodes and tasks at once.
Command SrunTransport::placement_options(const std::string& node, std::size_t alike_nodes) const {
  Command options;
  if (const auto group = het_groups_.find(node); group != het_groups_.end() && group->second) {
    options.push_back(fmt::format("--het-group={}", *group->second));
  }
  const auto share = shares_.find(node);
  if (share != shares_.end() && share->second.gpus > 0 && !job_.site.sets_gpu_clocks) {
    // A total is never refused, but Slurm gives all nodes but the last only one GPU of it.
    options.push_back(fmt::format("{}{}", alike_nodes == 1 ? "--gpus=" : "--gres=gpu:", share->second.gpus));
  } else if (job_.asked_for_gpus || (share != shares_.end() && share->second.gpus > 0)) {
    options.emplace_back("--gres=none");
  }
  return options;
}

Command SrunTransport::gpu_variable(const NodeNames& nodes) const {
  std::map<std::string, NodeNames> alike;
  for (const auto& node : job_.site.sets_gpu_clocks ? nodes : NodeNames()) {
    const auto share = shares_.find(node);
    if (share != shares_.end() && share->second.gpus > 0) alike[share->second.gpu_numbers.to_string()].push_back(node);
  }
  std::string value;
  for (const auto& [numbers, names] : alike) value += fmt::format("{}={};", compress_hosts(names), numbers);
  return value.empty() ? Command() : Command{"env", fmt::format("{}={}", kGpusVariable, value)};
}

std::vector<NodeNames> SrunTransport::split(const NodeNames& nodes) const {
  std::map<Command, NodeNames> alike;
  for (const auto& node : nodes) alike[placement_options(node, 1)].push_back(node);
  std::vector<NodeNames> sets;
  for (auto& entry : alike) {
    auto& set = entry.second;
    const auto own = shares_.find(set.front());
    const auto poorer = std::count_if(shares_.begin(), shares_.end(), [&](const auto& other) {
      return own != shares_.end() && other.second.gpus < own->second.gpus;
    });
    // Slurm refuses a count for each node unless the step has more nodes than the job has with fewer GPUs.
    if (poorer < std::ssize(set) || job_.site.sets_gpu_clocks) {
      sets.push_back(std::move(set));
    } else {
      for (const auto& node : set) sets.push_back({node});
    }
  }
  return sets;
}

ShellTransport::Carrier SrunTransport::carrier_for(const NodeNames& nodes, const Command& on_node) const {
  // No -c: that would confine the collector to the job's first CPU, where ranks pile up. And the login node's limits
  // would stop the shell from forking on a node where the job has many processes.
  Command command{
      "srun", "--jobid=" + job_.raw_id, "--job-name=jobtop", "--overlap", fmt::format("--nodes={}", nodes.size()),
      fmt::format("--ntasks={}", nodes.size()), "--ntasks-per-node=1", "--nodelist=" + compress_hosts(nodes), "--label",
      "--input=all", "--chdir=/", fmt::format("--immediate={:.0f}", std::max(1.0, settings_.connect_seconds * 2 / 3)),
      "--mem=0", "--cpu-bind=none", "--mpi=none",
      // Under the step manager, every step takes some of the few ports that the job has for MPI.
      "--resv-ports=0", "--kill-on-bad-exit=0", "--wait=0", "--no-kill", "--propagate=NONE", "--export=ALL"};
  if (job_.site.has_slingshot) command.emplace_back("--network=no_vni");
  // Through ~/.slurm/defaults an owner could name programs for srun to run on root's machine.
  if (loop().child_user()) command.insert(command.end(), {"--prolog=none", "--epilog=none"});
  for (const auto& part :
       {placement_options(nodes.front(), nodes.size()), settings_.step_options, gpu_variable(nodes), on_node}) {
    command.insert(command.end(), part.begin(), part.end());
  }
  return {kept_srun(std::move(command), job_.cluster, nodes.size()), explain_srun, true, kMostWritesPastAbsence};
}

}  // namespace

std::shared_ptr<Transport> make_srun_transport(EventLoop& loop, const Settings& settings, SrunJob job) {
  return std::make_shared<SrunTransport>(loop, settings, std::move(job));
}

}  // namespace jobtop
