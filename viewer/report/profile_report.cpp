#include "viewer/report/profile_report.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "common/model/finding.hpp"
#include "common/model/place.hpp"

namespace jobtop {
namespace {

RankSet slow_ranks_of(const Profile& profile) {
  // Less is within what chance makes of a few hundred samples.
  constexpr Percent kLeastLead = 10;
  Percent least = 100;
  Percent sum = 0;
  std::size_t count = 0;
  for (const auto& process : profile.processes) {
    if (!process.rank || !process.mpi_percent) continue;
    least = std::min(least, *process.mpi_percent);
    sum += *process.mpi_percent;
    ++count;
  }
  const auto lead = percent_of(sum, 100 * count) - least;
  RankSet slow;
  for (const auto& process : profile.processes) {
    if (lead >= kLeastLead && process.rank && process.mpi_percent && *process.mpi_percent <= least + lead / 2) {
      slow.insert(*process.rank);
    }
  }
  return slow;
}

struct Tally {
  float self = 0;
  float total = 0;
  float slow = 0;
  std::map<std::string, float> by_location;
  std::map<std::string, float> by_library_call;
  bool is_shown = false;
};

// Many functions of a script have one name, so theirs comes with the file.
using FunctionKey = std::pair<std::string, std::string>;

FunctionKey key_of_function(const Frame& frame) { return {frame.function, frame.is_script() ? frame.file : ""}; }

// Adds a stack's samples to its functions.
void tally_stack(const std::vector<Frame>& frames, bool folds, float all, float slow,
                 std::map<FunctionKey, Tally>& tallies) {
  const bool is_folded = folds && has_script_frames(frames);
  // A recursion counts once.
  std::set<FunctionKey> seen;
  std::string location;
  const auto own = own_frame(frames);
  for (std::size_t index = 0; index < frames.size(); ++index) {
    const auto& frame = frames[index];
    auto& tally = tallies[key_of_function(frame)];
    if (frame.line != 0 && !(is_folded && index > own)) location = location_of(frame);
    tally.is_shown = tally.is_shown || !is_folded;
    if (!location.empty()) tally.by_location[location] += all;
    if (!seen.insert(key_of_function(frame)).second) continue;
    tally.total += all;
    tally.slow += slow;
  }
  if (!is_folded) {
    tallies[key_of_function(frames.back())].self += all;
    return;
  }
  const auto folded = fold_script_frames(frames);
  for (const auto& frame : folded) tallies[key_of_function(frame)].is_shown = true;
  auto& tally = tallies[key_of_function(folded[own_frame(folded)])];
  const auto place = place_of(frames);
  tally.self += all;
  // A comprehension's lines are its function's.
  if (place.function != frames[own].function) tally.by_location[place.location] += all;
  if (!place.inside.empty()) tally.by_library_call[place.inside] += all;
}

void add_comparison(const ProfileSummary& summary, std::vector<ProfileLine>& lines) {
  constexpr std::size_t kMostEachWay = 4;
  constexpr Percent kLeastDifference = 3;
  auto functions = summary.functions;
  const auto difference = [](const HotFunction& function) { return function.slow_percent - function.typical_percent; };
  std::erase_if(functions, [&](auto& function) {
    return function.is_folded || std::abs(difference(function)) < kLeastDifference;
  });
  std::stable_sort(functions.begin(), functions.end(), [&](auto& a, auto& b) { return difference(a) > difference(b); });
  if (functions.size() > 2 * kMostEachWay) {
    functions.erase(functions.begin() + kMostEachWay, functions.end() - kMostEachWay);
  }
  lines.insert(lines.end(), {{""},
                             {fmt::format("Slow {} against the typical rank:", describe_ranks(summary.slow_ranks)),
                              ProfileLine::kHeading},
                             {" SLOW% TYPICAL%  FUNCTION, with what it calls", ProfileLine::kHeading}});
  for (const auto& function : functions) {
    lines.push_back({fmt::format("{:6.1f} {:8.1f}  {}  {}", function.slow_percent, function.typical_percent,
                                 short_name(function.name), function.location)});
  }
}

}  // namespace

ProfileSummary summarise(const Profile& profile, bool folds) {
  ProfileSummary summary{.samples_by_process = std::vector<float>(profile.processes.size()),
                         .slow_ranks = slow_ranks_of(profile)};
  std::map<FunctionKey, Tally> tallies;
  float slow_samples = 0;
  for (const auto& stack : profile.stacks) {
    float all = 0;
    float slow = 0;
    for (const auto& [process, samples] : stack.counts) {
      const auto rank = profile.processes[process].rank;
      summary.samples_by_process[process] += samples;
      all += samples;
      slow += rank && summary.slow_ranks.contains(*rank) ? samples : 0;
    }
    summary.samples += all;
    slow_samples += slow;
    std::vector<Frame> frames;
    for (const auto number : stack.frames) frames.push_back(profile.frames[number]);
    tally_stack(frames, folds, all, slow, tallies);
  }
  const bool compares = !summary.slow_ranks.empty();
  for (const auto& [key, tally] : tallies) {
    const auto& name = key.first;
    if (name == gap_frame().function) continue;
    const auto hottest = std::max_element(tally.by_location.begin(), tally.by_location.end(),
                                          [](auto& a, auto& b) { return a.second < b.second; });
    summary.functions.push_back({std::string(name), hottest == tally.by_location.end() ? "" : hottest->first,
                                 percent_of(tally.self, summary.samples), percent_of(tally.total, summary.samples),
                                 percent_of(tally.slow, slow_samples),
                                 compares ? percent_of(tally.total - tally.slow, summary.samples - slow_samples) : 0});
    summary.functions.back().is_folded = !tally.is_shown;
    auto& calls = summary.functions.back().library_calls;
    for (const auto& [call, samples] : tally.by_library_call) {
      calls.emplace_back(percent_of(samples, summary.samples), call);
    }
    std::sort(calls.rbegin(), calls.rend());
  }
  std::stable_sort(summary.functions.begin(), summary.functions.end(), [](auto& a, auto& b) {
    return std::pair(a.self_percent, a.total_percent) > std::pair(b.self_percent, b.total_percent);
  });
  return summary;
}

std::map<std::vector<std::string>, float> fold_profile(const Profile& profile) {
  std::map<std::vector<std::string>, float> folded;
  for (const auto& stack : profile.stacks) {
    std::vector<std::string> names;
    names.reserve(stack.frames.size());
    for (const auto number : stack.frames) names.push_back(profile.frames[number].function);
    auto& samples = folded[std::move(names)];
    for (const auto& count : stack.counts) samples += count.samples;
  }
  return folded;
}

std::string folded_stacks(const Profile& profile) {
  std::string text;
  for (const auto& [functions, samples] : fold_profile(profile)) {
    auto names = functions;
    for (auto& name : names) std::replace(name.begin(), name.end(), ';', ':');
    if (std::lround(samples) > 0) text += fmt::format("{} {}\n", printable(join(names, ";")), std::lround(samples));
  }
  return text;
}

std::vector<ProfileLine> describe_profile(const Profile& profile, std::size_t most_functions, bool folds) {
  constexpr Percent kLeastShown = 0.5;
  constexpr Percent kLeastLibraryCall = 2;
  constexpr std::size_t kMostLibraryCalls = 5;
  const auto summary = summarise(profile, folds);
  RankSet ranks;
  for (const auto& process : profile.processes) {
    if (process.rank) ranks.insert(*process.rank);
  }
  std::vector<ProfileLine> lines{
      {fmt::format("{:.0f} samples of {}.", summary.samples,
                   ranks.empty() ? counted(profile.processes.size(), "process") : describe_ranks(ranks))}};
  if (profile.stacks.empty()) lines.front().text = "Nothing was sampled. If the job only waits, its stacks show where.";
  for (const auto& problem : profile.problems) lines.push_back({fmt::format("Note: {}.", problem), ProfileLine::kNote});
  if (!summary.slow_ranks.empty()) add_comparison(summary, lines);
  if (summary.samples > 0) lines.insert(lines.end(), {{""}, {" SELF%   TOTAL%  FUNCTION", ProfileLine::kHeading}});
  for (const auto& function : std::span(summary.functions).first(std::min(summary.functions.size(), most_functions))) {
    if (function.self_percent < kLeastShown) break;
    lines.push_back({fmt::format("{:6.1f} {:8.1f}  {}  {}", function.self_percent, function.total_percent,
                                 short_name(function.name), function.location)});
    for (const auto& [percent, call] :
         std::span(function.library_calls).first(std::min(function.library_calls.size(), kMostLibraryCalls))) {
      if (percent >= kLeastLibraryCall) lines.push_back({fmt::format("{:15.1f}    inside {}", percent, call)});
    }
  }
  for (auto& line : lines) line.text.erase(line.text.find_last_not_of(' ') + 1);
  return lines;
}

}  // namespace jobtop
