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

float traffic_of(const LinkState& link) {
  return std::max(link.received_bytes_per_second, link.sent_bytes_per_second).value_or(0);
}

std::optional<Finding> find_slow_link(const Peers& peers) {
  std::map<std::uint32_t, std::size_t> counts;
  for (const auto& [node, link] : peers) {
    if (link->megabits_per_second) ++counts[*link->megabits_per_second];
  }
  if (counts.size() < 2) return std::nullopt;
  // Among speeds that are equally common, the highest.
  const auto usual =
      std::max_element(counts.rbegin(), counts.rend(), [](auto& a, auto& b) { return a.second < b.second; });
  Finding finding{.kind = kBadLink.id};
  const LinkState* fullest = nullptr;
  for (const auto& [node, link] : peers) {
    if (link->megabits_per_second.value_or(usual->first) >= usual->first || traffic_of(*link) < kLinkInUse) continue;
    finding.nodes.push_back(node->name);
    if (fullest == nullptr || link->used_percent() > fullest->used_percent()) fullest = link;
  }
  if (fullest == nullptr) return std::nullopt;
  finding.severity = fullest->used_percent() >= kFullLink ? Severity::kWarning : Severity::kInfo;
  finding.summary = fmt::format("{}: {} runs at {}, and at {} on {}", abridged_hosts(finding.nodes), fullest->name,
                                spoken_speed(fullest->megabits_per_second.value_or(0)), spoken_speed(usual->first),
                                counted(usual->second, "other node"));
  finding.evidence = fmt::format("It carries {}/s for the whole node, {}% of what it can.",
                                 spoken_bytes(traffic_of(*fullest)), whole_number(fullest->used_percent()));
  return finding;
}

std::optional<Finding> find_damaging_link(const Peers& peers, const Thresholds& limits) {
  Finding finding{.kind = kBadLink.id};
  std::uint64_t errors = 0;
  for (const auto& [node, link] : peers) {
    if (static_cast<float>(link->new_errors.value_or(0)) < limits[kLinkErrors]) continue;
    finding.nodes.push_back(node->name);
    errors += link->new_errors.value_or(0);
  }
  if (errors == 0) return std::nullopt;
  finding.summary = fmt::format("{}: {} has had {} while jobtop watched", abridged_hosts(finding.nodes),
                                peers.front().second->name, counted(errors, "error"));
  finding.evidence = "The count is the whole node's. A damaged packet has to be sent again.";
  return finding;
}

void find_bad_links(const JobState& state, const Thresholds& limits, Findings& findings) {
  std::map<std::string_view, Peers> by_name;
  for (const auto& node : state.nodes) {
    if (!node.is_live()) continue;
    for (const auto& link : node.report->state.links) by_name[link.name].emplace_back(&node, &link);
  }
  std::optional<Finding> worst;
  for (const auto& [name, peers] : by_name) {
    // Hosts that the user has listed need not be alike.
    auto finding = state.job.id.empty() ? std::nullopt : find_slow_link(peers);
    if (!finding) finding = find_damaging_link(peers, limits);
    if (finding && (!worst || finding->severity > worst->severity)) worst = std::move(finding);
  }
  if (!worst) return;
  worst->remedy = "Send this finding to your site's support. " +
                  format_advice(advice_for(state.job.scheduler).avoid_nodes, compress_hosts(worst->nodes));
  findings.push_back(std::move(*worst));
}

}  // namespace

const JobCheck kBadLinkCheck = find_bad_links;

}  // namespace jobtop
