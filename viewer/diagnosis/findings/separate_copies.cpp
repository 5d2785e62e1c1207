// Tasks that were meant as one parallel program run as unconnected copies.

#include <fmt/format.h>
#include <algorithm>

#include "common/base/strings.hpp"
#include "viewer/diagnosis/job_checks.hpp"
#include "viewer/model/rank_work.hpp"

namespace jobtop {
namespace {

struct Copies {
  Severity severity = Severity::kInfo;
  std::vector<std::string> nodes;
  RankSet ranks;
  std::size_t count = 0;
  const InspectedRank* sample = nullptr;
};

std::vector<Copies> measure_copies(const JobState& state, const Thresholds& /*limits*/) {
  std::vector<Copies> all;
  for (const auto& [launch_id, launch] : work_by_launch(state)) {
    const auto& first = *launch.parts.front().group;
    if (launch.rank_count < 2 || first.common_command == 0 || !first.inspected) continue;
    const auto& rank = *first.inspected;
    const auto& file = rank.found.written_file;
    const auto is_alike = [&](const LaunchWork::Part& part) {
      const auto& other = part.group->inspected;
      return part.group->common_command == first.common_command &&
             (rank.found.is_singleton || (other && other->found.written_file == file));
    };
    // The same path on each node's own disk is not one file.
    const bool is_one_file =
        !file.empty() && (first.ranks.size() > 1 || !(file.starts_with("/tmp/") || file.starts_with("/var/tmp/")));
    if (!(rank.found.is_singleton || is_one_file) || !std::all_of(launch.parts.begin(), launch.parts.end(), is_alike)) {
      continue;
    }

    Copies copies{.severity = rank.found.is_singleton ? Severity::kWarning : Severity::kInfo,
                  .count = launch.rank_count,
                  .sample = &rank};
    for (const auto& [node, group] : launch.parts) {
      copies.nodes.push_back(node->name);
      copies.ranks |= group->ranks;
    }
    all.push_back(std::move(copies));
  }
  return all;
}

void describe_singletons(const JobState& state, const InspectedRank& rank, std::size_t copies, Finding& finding) {
  const bool is_open_mpi = rank.mpi_library == MpiLibrary::kOpenMpi;
  const auto* library = is_open_mpi ? "Open MPI" : "an MPI of MPICH's family";
  const auto own_launcher =
      rank.found.own_launcher.empty() ? "that library's own mpiexec" : shell_quote(rank.found.own_launcher);
  const auto& advice = advice_for(state.job.scheduler);
  finding.summary =
      fmt::format("the {} tasks of {} are separate copies, each an MPI job of one rank", copies, rank.name);
  finding.evidence = fmt::format(
      "They run the same command and start MPI, but have none of the variables by which {} finds other ranks. "
      "Connected, they could run up to {} times as fast.",
      library, copies);
  finding.cause =
      fmt::format("The program is linked with {}, and {}.", library,
                  is_schedulers(rank.source) ? advice.lacks_pmi : "was started by the launcher of another MPI");
  finding.remedy = is_schedulers(rank.source) && !advice.launch_with_pmi.empty()
                       ? fmt::format("Start it with {}, or with {}.",
                                     format_advice(advice.launch_with_pmi, is_open_mpi ? "pmix" : "pmi2"), own_launcher)
                       : fmt::format("Start it with {}.", own_launcher);
  finding.remedy += " The copies overwrite each other's results.";
}

Finding describe_copies(const JobState& state, const Copies& copies) {
  const auto& rank = *copies.sample;
  Finding finding{
      .kind = kSeparateCopies.id, .severity = copies.severity, .nodes = copies.nodes, .ranks = copies.ranks};
  finding.figures = {{"copies", copies.count}};
  if (rank.found.is_singleton) {
    describe_singletons(state, rank, copies.count, finding);
    return finding;
  }
  finding.summary = fmt::format("{} tasks of {} run the same command and write the same file", copies.count, rank.name);
  finding.evidence = fmt::format(
      "They use no MPI, and have each opened {} to write it. One task may give the same result with 1/{} of the cores.",
      rank.found.written_file, copies.count);
  finding.cause = "A launcher starts a serial program once for each task.";
  finding.remedy = "Start it as one task (-n 1), or give each task its own input and output.";
  return finding;
}

}  // namespace

const JobCheck kSeparateCopiesCheck = job_check_by(measure_copies, describe_copies);

}  // namespace jobtop
