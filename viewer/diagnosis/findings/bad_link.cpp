// One node's link is slower than its peers', or damages packets.

#include <fmt/format.h>
#include <algorithm>
#include <map>

#include "common/base/host_list.hpp"
#include "viewer/diagnosis/job_checks.hpp"

namespace jobtop {
namespace {

// Less is the chatter of any node, and says that the job does not depend on the link.
constexpr float kLinkInUse = kMiB;
constexpr Percent kFullLink = 70;

using Peers = std::vector<std::pair<const Node*, const LinkState*>>;

struct BadLink {
  Severity severity = Severity::kInfo;
  std::vector<std::string> nodes;
  // The fullest, if it is slow.
  const LinkState* link = nullptr;
  // If it is slow: the speed of most nodes, and their number.
  std::optional<std::uint32_t> usual_megabits;
  std::size_t usual_nodes = 0;
  std::optional<std::uint64_t> errors;
};

float traffic_of(const LinkState& link) {
  return std::max(link.received_bytes_per_second, link.sent_bytes_per_second).value_or(0);
}

std::optional<BadLink> measure_slow_link(const Peers& peers) {
  std::map<std::uint32_t, std::size_t> counts;
  for (const auto& [node, link] : peers) {
    if (link->megabits_per_second) ++counts[*link->megabits_per_second];
  }
  if (counts.size() < 2) return std::nullopt;
  // Among speeds that are equally common, the highest.
  const auto usual =
      std::max_element(counts.rbegin(), counts.rend(), [](auto& a, auto& b) { return a.second < b.second; });
  BadLink slow{.usual_megabits = usual->first, .usual_nodes = usual->second};
  for (const auto& [node, link] : peers) {
    if (link->megabits_per_second.value_or(usual->first) >= usual->first || traffic_of(*link) < kLinkInUse) continue;
    slow.nodes.push_back(node->name);
    if (slow.link == nullptr || link->used_percent() > slow.link->used_percent()) slow.link = link;
  }
  if (slow.link == nullptr) return std::nullopt;
  if (slow.link->used_percent() >= kFullLink) slow.severity = Severity::kWarning;
  return slow;
}

std::optional<BadLink> measure_damaging_link(const Peers& peers, const Thresholds& limits) {
  BadLink damaging{.link = peers.front().second};
  for (const auto& [node, link] : peers) {
    if (static_cast<float>(link->new_errors.value_or(0)) < limits[kLinkErrors]) continue;
    damaging.nodes.push_back(node->name);
    damaging.errors = damaging.errors.value_or(0) + link->new_errors.value_or(0);
  }
  return damaging.errors ? std::optional(damaging) : std::nullopt;
}

std::optional<BadLink> measure_worst_link(const JobState& state, const Thresholds& limits) {
  std::map<std::string_view, Peers> by_name;
  for (const auto& node : state.nodes) {
    if (!node.is_live()) continue;
    for (const auto& link : node.report->state.links) by_name[link.name].emplace_back(&node, &link);
  }
  std::optional<BadLink> worst;
  for (const auto& [name, peers] : by_name) {
    // Hosts that the user has listed need not be alike.
    auto bad = state.job.id.empty() ? std::nullopt : measure_slow_link(peers);
    if (!bad) bad = measure_damaging_link(peers, limits);
    if (bad && (!worst || bad->severity > worst->severity)) worst = std::move(bad);
  }
  return worst;
}

Finding describe_bad_link(const JobState& state, const BadLink& bad) {
  const auto& link = *bad.link;
  Finding finding{.kind = kBadLink.id, .severity = bad.severity, .nodes = bad.nodes};
  if (bad.usual_megabits) {
    finding.figures = {{"megabits_per_second", link.megabits_per_second},
                       {"usual_megabits_per_second", bad.usual_megabits},
                       {"used_percent", link.used_percent()}};
    finding.summary = fmt::format("{}: {} runs at {}, and at {} on {}", abridged_hosts(bad.nodes), link.name,
                                  spoken_speed(link.megabits_per_second.value_or(0)), spoken_speed(*bad.usual_megabits),
                                  counted(bad.usual_nodes, "other node"));
    finding.evidence = fmt::format("It carries {}/s for the whole node, {}% of what it can.",
                                   spoken_bytes(traffic_of(link)), whole_number(link.used_percent()));
  } else {
    finding.figures = {{"errors", bad.errors}};
    finding.summary = fmt::format("{}: {} has had {} while jobtop watched", abridged_hosts(bad.nodes), link.name,
                                  counted(bad.errors.value_or(0), "error"));
    finding.evidence = "The count is the whole node's. A damaged packet has to be sent again.";
  }
  finding.remedy = "Send this finding to your site's support. " +
                   format_advice(advice_for(state.job.scheduler).avoid_nodes, compress_hosts(bad.nodes));
  return finding;
}

}  // namespace

const JobCheck kBadLinkCheck = job_check_by(measure_worst_link, describe_bad_link);

}  // namespace jobtop
