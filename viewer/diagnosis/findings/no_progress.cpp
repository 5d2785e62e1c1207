// The job computes, but a count in its log that had risen regularly has stopped short of its total.
#include <fmt/format.h>

#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {
namespace {

// Writing a checkpoint, or reading the next input, is progress that the count does not show.
bool moves_files(const NodeReport& report) {
  static constexpr float kLeastBytesPerSecond = 512 * kKiB;
  const auto& groups = report.summary.groups;
  const auto& processes = report.state.processes;
  return std::any_of(groups.begin(), groups.end(), [](auto& group) { return !group.moving_data.empty(); }) ||
         std::any_of(processes.begin(), processes.end(), [](const ProcessState& process) {
           return !process.rank && process.io_bytes_per_second() >= kLeastBytesPerSecond;
         });
}

std::optional<OpenCount> measure_stopped_count(const JobState& state, const Thresholds& limits) {
  const auto* log = latest_log(state);
  if (log == nullptr || !log->open_count || !state.absent_nodes().empty()) return std::nullopt;
  const auto& count = *log->open_count;
  if (count.still_for < std::max<Seconds>(limits[kStallSeconds], count.harmless_pause)) return std::nullopt;
  bool works = false;
  for (const auto& node : state.nodes) {
    if (moves_files(*node.report)) return std::nullopt;
    works = works || node.report->summary.working;
  }
  return works ? log->open_count : std::nullopt;
}

Finding describe_stopped_count(const JobState& state, const OpenCount& count) {
  Finding finding{.kind = kNoProgress.id,
                  .severity = Severity::kWarning,
                  .nodes = all_node_names(state),
                  .action = RemedyAction::kStacks};
  finding.figures = {{"still_seconds", count.still_for}, {"usual_gap_seconds", count.usual_gap}};
  finding.summary = fmt::format("the job computes, but its log has stood at \"{}\" for {}", count.line,
                                spoken_duration(count.still_for));
  finding.evidence =
      fmt::format("That count had risen {}.",
                  count.usual_gap < 1 ? "more than once a second" : "every " + spoken_duration(count.usual_gap));
  // Ranks that spin in MPI only wait for the one that is stuck.
  const auto groups = doing_of(state);
  const auto own =
      std::find_if(groups.begin(), groups.end(), [](auto& group) { return !group.place.inside.starts_with("MPI_"); });
  if (!groups.empty()) {
    const auto& stuck = own != groups.end() ? *own : groups.front();
    finding.ranks = stuck.ranks;
    finding.processes = stuck.processes;
    finding.summary += "; " + stuck.sentence();
  }
  finding.remedy =
      fmt::format("Look there for a loop that cannot end; {} shows its callers.", command_for(state, "stacks"));
  return finding;
}

}  // namespace

const JobCheck kNoProgressCheck = job_check_by(measure_stopped_count, describe_stopped_count);

}  // namespace jobtop
