// All ranks spend most of their time in MPI.

#include <fmt/format.h>
#include <algorithm>

#include "common/rules/waste.hpp"
#include "viewer/diagnosis/job_checks.hpp"
#include "viewer/model/rank_work.hpp"

namespace jobtop {
namespace {

// A rank that works less does nothing but wait.
constexpr Percent kOnlyWaiting = 2;

void find_mpi_bound(const JobState& state, const Thresholds& limits, Findings& findings) {
  // Ranks wait for those that do not report, too.
  if (!std::all_of(state.nodes.begin(), state.nodes.end(), [](const Node& node) { return node.is_live(); })) return;
  for (const auto& [launch_id, launch] : work_by_launch(state)) {
    const auto is_unfit = [](const LaunchWork::Part& part) {
      // Time asleep in gloo rests on too few samples to tell a share by.
      return !part.group->sleepers.empty() || is_collective_library(part.group->library) ||
             part.node->report->state.gpu_may_be_busy();
    };
    if (launch.rank_count < 2 || std::any_of(launch.parts.begin(), launch.parts.end(), is_unfit)) continue;
    const auto [known, sum, most] = launch.totals();
    const auto share = 100 - percent_of(sum, 100 * known);
    if (2 * known <= launch.rank_count || share < limits[kMpiBoundPercent]) continue;

    Finding finding{.kind = kMpiBound.id, .action = RemedyAction::kProfile};
    std::string fabric;
    for (const auto& [node, group] : launch.parts) {
      finding.nodes.push_back(node->name);
      finding.ranks |= group->ranks;
      if (group->inspected && !group->inspected->found.unused_fabric.empty()) {
        fabric = group->inspected->found.unused_fabric;
      }
    }
    finding.summary = fmt::format("the {} ranks spend {:.0f}% of their time in MPI", launch.rank_count, share);
    finding.evidence = fmt::format(
        "None works more than {}% of the time, so no single rank holds up the rest. Without that waiting the job could "
        "run {}.",
        most, describe_gain(share));
    finding.remedy = fmt::format("See which calls wait: {}", command_for(state, "profile"));
    if (most < kOnlyWaiting) {
      finding.evidence = "No rank computes at all, as in a deadlock or a long transfer.";
      finding.remedy = fmt::format("See where each waits: {} --samples 5", command_for(state, "stacks"));
      finding.action = RemedyAction::kStacks;
    } else if (!fabric.empty() && launch.parts.size() > 1) {
      finding.cause =
          fmt::format("The ranks talk over TCP: their MPI has not opened the nodes' faster fabric, {}.", fabric);
      finding.remedy =
          "Load your site's own MPI module and build the program with it; in a container, bind the host's MPI and "
          "fabric libraries.";
    }
    findings.push_back(std::move(finding));
  }
}

}  // namespace

const JobCheck kMpiBoundCheck = find_mpi_bound;

}  // namespace jobtop
