#include "common/model/doing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/model/profile.hpp"

namespace jobtop {
namespace {

// The shares of one process's time.
struct PlaceShares {
  const ProfiledProcess* process = nullptr;
  std::map<CodePlace, float> by_key;
  std::map<CodePlace, float> by_place;
  float most = 0;
};

std::vector<PlaceShares> shares_of(const Profile& profile) {
  std::vector<PlaceShares> all(profile.processes.size());
  std::vector<float> totals(all.size());
  for (const auto& stack : profile.stacks) {
    std::vector<Frame> frames;
    for (const auto number : stack.frames) frames.push_back(profile.frames[number]);
    const auto place = place_of(frames);
    for (const auto& [process, samples] : stack.counts) {
      totals[process] += samples;
      if (!place.function.empty()) all[process].by_place[place] += samples;
    }
  }
  for (std::size_t index = 0; index < all.size(); ++index) {
    auto& shares = all[index];
    shares.process = &profile.processes[index];
    for (auto& [place, share] : shares.by_place) {
      shares.most = std::max(shares.most, shares.by_key[key_of(place)] += share /= totals[index]);
    }
  }
  // Less, and the time is elsewhere: in the kernel, or in code without names.
  static constexpr float kLeastShare = 0.05F;
  std::erase_if(all, [](const PlaceShares& shares) { return shares.most < kLeastShare; });
  return all;
}

CodePlace largest_of(const std::map<CodePlace, float>& shares) {
  return std::max_element(shares.begin(), shares.end(), [](auto& a, auto& b) { return a.second < b.second; })->first;
}

// Takes those out of `rest` that are much in the place where most of their time goes. A second's samples differ by
// chance, so it need not be each one's commonest.
DoingGroup take_group(std::vector<PlaceShares>& rest) {
  const bool of_ranks = rest.front().process->leads_rank;
  std::map<CodePlace, float> sums;
  for (auto& shares : rest) {
    for (const auto& [key, share] : shares.by_key) {
      if (shares.process->leads_rank == of_ranks && 2 * share >= shares.most) sums[key] += share;
    }
  }
  const auto key = largest_of(sums);
  DoingGroup group;
  std::map<CodePlace, float> lines;
  std::erase_if(rest, [&](const PlaceShares& shares) {
    const auto share = shares.by_key.find(key);
    const auto& process = *shares.process;
    if (process.leads_rank != of_ranks || share == shares.by_key.end() || 2 * share->second < shares.most) return false;
    for (const auto& [place, part] : shares.by_place) {
      if (key_of(place) == key) lines[place] += part;
    }
    group.name = group.processes.empty() || group.name == process.name ? process.name : "";
    group.processes.push_back({"", process.pid});
    if (of_ranks) group.ranks.insert(process.rank.value_or(0));
    return true;
  });
  group.place = largest_of(lines);
  group.process_count = static_cast<std::uint32_t>(group.processes.size());
  group.percent = percent_of(sums[key], group.process_count);
  return group;
}

}  // namespace

bool DoingGroup::has(const NodePid& process, const RankSet& its_ranks) const {
  return std::count(processes.begin(), processes.end(), process) > 0 ||
         (!its_ranks.empty() && ranks.contains(its_ranks));
}

std::string DoingGroup::sentence() const {
  const bool is_one = ranks.empty() ? process_count == 1 : ranks.size() == 1;
  const auto who = !ranks.empty() ? describe_ranks(ranks)
                   : is_one && !processes.empty()
                       ? fmt::format("{} (PID {})", name, processes.front().pid)
                       : fmt::format("{} {}processes", process_count, name.empty() ? "" : name + " ");
  return fmt::format("{} {} {}", who, is_one ? "is" : "are", describe(place));
}

NodeDoing doing_of(const Profile& profile) {
  NodeDoing doing{.problem = profile.problems.empty() ? "" : profile.problems.front()};
  auto rest = shares_of(profile);
  std::stable_partition(rest.begin(), rest.end(), [](auto& shares) { return shares.process->leads_rank; });
  while (!rest.empty()) doing.groups.push_back(take_group(rest));
  for (const auto& process : profile.processes) {
    if (process.slow_build) doing.slow_builds.push_back(*process.slow_build);
  }
  return doing;
}

CodePlace key_of(CodePlace place) {
  if (place.inside.empty()) place.location = place.location.substr(0, place.location.find(':'));
  return place;
}

}  // namespace jobtop
