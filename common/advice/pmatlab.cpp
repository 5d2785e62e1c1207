// pMatlab, whose launcher cannot bind.

#include <fmt/format.h>
#include <algorithm>

#include "common/advice/launchers.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// "taskset -c 0-3, -c 4-7". Hyperthreads are numbered differently on every machine, so no formula would do.
std::string taskset_for_each(const NodeState& node, std::size_t processes, std::size_t cores_each) {
  constexpr std::size_t kMostShown = 8;
  const auto cores = node.cores_of(node.allocated_cpus()).ids();
  std::vector<std::string> options;
  for (std::size_t index = 0; index < std::min(processes, kMostShown); ++index) {
    CpuSet cpus;
    for (const auto& cpu : node.cpus) {
      const auto place = static_cast<std::size_t>(std::find(cores.begin(), cores.end(), cpu.core) - cores.begin());
      if (cpu.allocated && place / cores_each == index) cpus.insert(cpu.id);
    }
    if (!cpus.empty()) options.push_back("-c " + cpus.to_string());
  }
  return fmt::format("taskset {}{}", join(options, ", "), processes > kMostShown ? " and so on" : "");
}

}  // namespace

std::string bind_with_pmatlab(const Confinement& given) {
  const auto processes = busy_threads_of(given.node).processes().size();
  return fmt::format(
      "Start the processes of the pMatlab triple [nodes {} {}] unpinned, or each on cores of its own: {}.", processes,
      given.threads.most_threads(), taskset_for_each(given.node, processes, given.cores_for_each()));
}

}  // namespace jobtop
