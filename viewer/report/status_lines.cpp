#include "viewer/report/status_lines.hpp"

#include <fmt/format.h>

namespace jobtop {
namespace {

std::vector<std::string> doing_lines(const JobState& state) {
  constexpr std::size_t kMostLines = 3;
  std::vector<std::string> lines;
  for (const auto& node : state.nodes) {
    const auto& doing = node.is_live() ? node.report->state.doing : Rare<NodeDoing>();
    if (lines.empty() && doing && !doing->problem.empty()) lines.push_back(doing->problem);
  }
  const auto problems = lines.size();
  for (const auto& group : doing_of(state)) {
    if (lines.size() == kMostLines) break;
    lines.insert(lines.end() - static_cast<std::ptrdiff_t>(problems),
                 fmt::format("{} ({:.0f}%{})", group.sentence(), group.percent,
                             group.age > kFreshDoing ? ", " + spoken_duration(group.age) + " ago" : ""));
  }
  return lines;
}

}  // namespace

std::vector<StatusLine> status_lines(const JobState& state) {
  std::vector<StatusLine> lines;
  if (!state.job.is_running()) return lines;
  for (auto& text : doing_lines(state)) lines.push_back({lines.empty() ? "Doing" : "", std::move(text)});
  return lines;
}

}  // namespace jobtop
