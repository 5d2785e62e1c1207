#include "collector/sampling/ranks.hpp"

#include <algorithm>
#include <map>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// Hydra puts no name for the launch into a rank's environment, but its proxy's command line has mpiexec's address.
std::string_view hydra_address(const std::vector<const ProcessState*>& ancestors) {
  constexpr std::string_view kOption = "--control-port ";
  for (const auto* ancestor : ancestors) {
    const std::string_view command = ancestor->program->command;
    if (const auto at = command.find(kOption); at != std::string_view::npos) {
      const auto rest = command.substr(at + kOption.size());
      return rest.substr(0, rest.find(' '));
    }
  }
  return "";
}

// A batch job's brokers are its tasks, and hand their variables to their modules.
bool serves_a_broker(const std::vector<const ProcessState*>& ancestors) {
  const auto nearest =
      std::find_if(ancestors.begin(), ancestors.end(), [](auto* ancestor) { return is_launcher_name(ancestor->name); });
  return nearest != ancestors.end() && (*nearest)->name.starts_with("flux-broker");
}

// A copy of its parent, or one that Python's multiprocessing has started anew.
bool is_forked_worker(const ProcessState& process, const ProcessState* parent) {
  const auto& command = process.program->command;
  return parent != nullptr && parent->rank == process.rank && !is_wrapper_name(parent->name) && !command.empty() &&
         (command == parent->program->command || contains(command, " -c from multiprocessing."));
}

// The eldest process that is no wrapper or worker, and has done a fair part of the work.
void choose_leader(const std::vector<ProcessState*>& members) {
  Seconds most = 0;
  for (const auto* member : members) most = std::max(most, member->is_worker ? 0 : member->cpu_time);
  const auto standing = [&](const ProcessState* member) {
    return std::tuple(member->state == 'Z', member->is_worker, member->cpu_time + 0.5 < most / 4,
                      is_wrapper_name(member->name), member->id.start_ticks, member->id.pid);
  };
  (*std::min_element(members.begin(), members.end(), [&](auto* a, auto* b) {
    return standing(a) < standing(b);
  }))->leads_rank = true;
}

}  // namespace

void assign_ranks(NodeState& node, const std::vector<const RankClaim*>& claims) {
  const auto index_of = [&](const ProcessState* process) {
    return static_cast<std::size_t>(process - node.processes.data());
  };
  std::vector<bool> hosts_launcher(claims.size());
  for (auto& process : node.processes) {
    if (is_launcher_name(process.name)) continue;
    const auto ancestors = node.ancestors_of(process);
    const auto* claim = claims[index_of(&process)];
    // A child with a cleared environment still belongs to its parent's rank.
    for (const auto* ancestor : ancestors) {
      if (claim != nullptr || is_launcher_name(ancestor->name)) break;
      claim = claims[index_of(ancestor)];
    }
    if (claim == nullptr) continue;
    // What a batch script starts inherits the variables of the shell that submitted it.
    if (is_schedulers(claim->source) && is_one_of(process.step, {"batch", "extern", "interactive"})) {
      continue;
    }
    if (claim->source == RankSource::kFlux && serves_a_broker(ancestors)) continue;
    process.rank = claim->rank;
    process.rank_source = claim->source;
    process.launch_id = stable_hash(claim->launch) + static_cast<std::uint32_t>(claim->source);
    if (claim->source == RankSource::kHydra) {
      process.launch_id = stable_hash(hydra_address(ancestors), process.launch_id);
    }
    if (is_schedulers(claim->source)) continue;
    for (const auto* ancestor : ancestors) hosts_launcher[index_of(ancestor)] = true;
  }

  std::map<std::pair<std::uint32_t, Rank>, std::vector<ProcessState*>> ranks;
  for (auto& process : node.processes) {
    // The scheduler's task number means nothing for a script that starts ranks of its own.
    if (is_schedulers(process.rank_source) && hosts_launcher[index_of(&process)]) {
      process.rank.reset();
      process.rank_source = RankSource::kNone;
    }
    if (!process.rank) continue;
    process.is_worker = is_forked_worker(process, node.find(process.ppid));
    ranks[{process.launch_id, *process.rank}].push_back(&process);
  }
  for (const auto& entry : ranks) choose_leader(entry.second);
}

}  // namespace jobtop
