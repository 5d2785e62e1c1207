// A task of an array that is far larger or slower than its siblings. Inputs differ, so it is only pointed out.
#include "viewer/diagnosis/findings/odd_task.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {
namespace {

constexpr double kLeastFactor = 2;
constexpr double kLeastExtraBytes = 100 * kMiB;
constexpr Seconds kLeastExtraTime = 30;
constexpr double kLeastTypicalCpus = 0.5;
// A task that is younger may be loading its input.
constexpr Seconds kLeastAge = 10;

template <class Figure>
std::optional<double> median_of(const std::vector<TaskFigures>& tasks, Figure figure) {
  constexpr std::size_t kLeastTasks = 3;
  std::vector<double> known;
  for (const auto& task : tasks) {
    if (const auto value = figure(task)) known.push_back(static_cast<double>(*value));
  }
  if (known.size() < kLeastTasks) return std::nullopt;
  const auto middle = known.begin() + std::ssize(known) / 2;
  std::nth_element(known.begin(), middle, known.end());
  return *middle;
}

}  // namespace

std::vector<std::optional<Finding>> find_odd_tasks(const std::vector<TaskFigures>& tasks) {
  const auto settled = [](const TaskFigures& task) { return task.elapsed >= kLeastAge || task.has_completed; };
  const auto bytes = median_of(tasks, [&](auto& task) { return settled(task) ? task.peak_bytes : std::nullopt; });
  const auto time =
      median_of(tasks, [](auto& task) { return task.has_completed ? std::optional(task.elapsed) : std::nullopt; });
  const auto cpus = median_of(tasks, [&](auto& task) { return settled(task) ? task.busy_cpus : std::nullopt; });
  std::vector<std::optional<Finding>> findings;
  for (const auto& task : tasks) {
    Finding finding{.kind = kOddTask.id,
                    .remedy = "Compare its input with the others'; if it is meant to differ, submit it apart."};
    const auto peak = static_cast<double>(task.peak_bytes.value_or(0));
    if (bytes && peak > std::max(kLeastFactor * *bytes, *bytes + kLeastExtraBytes)) {
      finding.figures = {{"peak_bytes", peak}, {"median_peak_bytes", bytes}};
      finding.summary =
          fmt::format("far larger than its siblings: {} against {}", spoken_bytes(peak), spoken_bytes(*bytes));
      finding.evidence = "That is the peak of its memory, and the median of the array's tasks.";
    } else if (time && task.elapsed > std::max(kLeastFactor * *time, *time + kLeastExtraTime)) {
      finding.figures = {{"elapsed_seconds", task.elapsed}, {"median_elapsed_seconds", time}};
      finding.summary = fmt::format("far slower than its siblings: {} against {}", spoken_duration(task.elapsed),
                                    spoken_duration(*time));
      finding.evidence = "That is how long it has run, and the median of the tasks that have completed.";
    } else if (cpus >= kLeastTypicalCpus && settled(task) && task.busy_cpus &&
               2 * kLeastFactor * *task.busy_cpus < *cpus) {
      finding.figures = {{"busy_cpus", task.busy_cpus}, {"median_busy_cpus", cpus}};
      finding.summary =
          fmt::format("far slower than its siblings: {:.1f} CPUs busy against {:.1f}", *task.busy_cpus, *cpus);
      finding.evidence = "That is its use when it was looked at, and the median of the tasks that run.";
    }
    findings.push_back(finding.summary.empty() ? std::nullopt : std::optional(finding));
  }
  return findings;
}

}  // namespace jobtop
