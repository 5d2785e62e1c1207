#include "viewer/transport/collector_pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/error.hpp"

namespace jobtop {
namespace {

// srun's stdin stalls for every node after 2,048 writes that one node has not taken.
constexpr std::size_t kMostWritesPastAbsence = 1500;
constexpr Seconds kProbeTimeout = 25;

}  // namespace

CollectorPool::CollectorPool(EventLoop& loop, Route route, std::uint32_t ssh_batch, Configure configuration,
                             Listener listener)
    : loop_(loop),
      route_(std::move(route)),
      ssh_batch_(ssh_batch),
      configuration_(std::move(configuration)),
      listener_(std::move(listener)) {
  for (std::size_t component = 0; component < route_.components.size(); ++component) {
    for (const auto& name : route_.components[component].nodes) {
      numbers_[name] = members_.size();
      members_.push_back({.name = name, .component = component});
    }
  }
}

CollectorPool::Member* CollectorPool::member_of(const Group& group, const std::string& name) {
  const auto found = numbers_.find(name);
  if (group.nodes.size() > 1 && found == numbers_.end()) return nullptr;
  auto& member = members_[group.nodes.size() == 1 ? group.nodes.front() : found->second];
  return member.group == &group ? &member : nullptr;
}

void CollectorPool::lose(Member& member, const std::string& why, Seconds most_delay) {
  if (member.group != nullptr && !member.group->intact_until_write) {
    member.group->intact_until_write = member.group->link->writes();
  }
  member.group = nullptr;
  // Each new step is a call to the controller and a line in the job's accounting.
  member.launch_at = steady_now() + std::min(most_delay, 2 * std::pow(4, std::min(member.failures++, 5)));
  listener_.lost(static_cast<std::size_t>(&member - members_.data()), why);
}

void CollectorPool::receive(Group& group, Message&& message) {
  auto* member = member_of(group, message.node);
  if (member == nullptr) return;
  member->heard_at = steady_now();
  if (*member->heard_at - group.started_at > 60) member->failures = 0;
  if (const auto* hello = std::get_if<Hello>(&message.body)) {
    member->executable = hello->executable;
    group.owes_configuration = group.uploads_collector;
  } else if (const auto* goodbye = std::get_if<Goodbye>(&message.body)) {
    if (goodbye->why == ExitReason::kLowMemory) member->failures = 5;
    if (goodbye->why == ExitReason::kTerminated) member->failures = std::max(member->failures, 1);
    lose(*member, goodbye->text.empty() ? "its collector was told to end" : goodbye->text);
    if (goodbye->why == ExitReason::kNothingLeft) member->launch_at = kForever * kForever;
  }
  listener_.message(static_cast<std::size_t>(member - members_.data()), std::move(message.body));
}

void CollectorPool::on_launch_error(Group& group, const LaunchError& launch_error) {
  auto* member = member_of(group, launch_error.node);
  if (member != nullptr && launch_error.lacks_collector && find_program(route_.collector)) {
    member->group = nullptr;
    member->needs_upload = true;
    // A moment, so that one step serves all nodes that lack it.
    member->launch_at = steady_now() + 0.3;
    group.intact_until_write = 0;
  } else if (member != nullptr) {
    lose(*member, launch_error.text);
  } else if (launch_error.node.empty()) {
    // It does not say which node it is, so it is whichever has not said hello.
    group.suspicion = launch_error.text;
  }
}

void CollectorPool::send_configuration(Group& group) {
  auto configuration = configuration_;
  if (route_.launcher != Launcher::kSrun) {
    // The node may know itself by another name than the user does.
    const auto& name = members_[group.nodes.front()].name;
    auto& wanted = configuration.detailed_nodes;
    configuration.detailed = configuration.detailed || std::find(wanted.begin(), wanted.end(), name) != wanted.end();
    wanted.clear();
    if (configuration.viewed) {
      configuration.viewed =
          configuration.viewed->node == name ? std::optional(NodePid{"", configuration.viewed->pid}) : std::nullopt;
    }
  }
  group.link->send(std::move(configuration));
  group.heartbeat_at = steady_now();
  group.owes_configuration = false;
}

void CollectorPool::connect(std::vector<std::size_t> nodes, bool upload) {
  auto& group = groups_.emplace_back();
  group.nodes = std::move(nodes);
  group.uploads_collector = upload;
  group.started_at = group.heartbeat_at = steady_now();
  std::vector<std::string> names;
  for (const auto node : group.nodes) names.push_back(members_[node].name);
  try {
    group.link = std::make_unique<Connection>(
        loop_, route_, names, Command{"--stream"}, upload,
        Connection::Handlers{
            [this, &group](Message&& message) { receive(group, std::move(message)); },
            [this, &group](const LaunchError& launch_error) { on_launch_error(group, launch_error); }});
  } catch (const std::runtime_error& error) {
    for (const auto node : group.nodes) lose(members_[node], error.what());
    groups_.pop_back();
    return;
  }
  for (const auto node : group.nodes) {
    members_[node].group = &group;
    members_[node].heard_at.reset();
  }
  // The shell that takes in a uploaded collector might swallow what follows it.
  if (!upload) send_configuration(group);
}

void CollectorPool::launch_due_nodes(Seconds now) {
  const auto is_due = [&](const Member& member) { return member.group == nullptr && member.launch_at <= now; };
  if (route_.launcher != Launcher::kSrun) {
    auto starting = static_cast<std::size_t>(std::count_if(
        members_.begin(), members_.end(), [](auto& member) { return member.group != nullptr && !member.heard_at; }));
    for (std::size_t node = 0; node < members_.size() && starting < ssh_batch_; ++node) {
      if (!is_due(members_[node])) continue;
      connect({node}, members_[node].needs_upload);
      ++starting;
    }
    return;
  }

  if (!probe_) {
    const auto due = std::find_if(members_.begin(), members_.end(), is_due);
    if (due == members_.end()) return;
    probed_component_ = due->component;
    probe_.emplace(loop_, probe_command(route_.components[probed_component_]), kProbeTimeout);
  }
  const auto* answer = probe_->result();
  if (answer == nullptr) return;
  for (const auto& name : parse_dead_nodes(answer->errors)) {
    if (const auto found = numbers_.find(name); found != numbers_.end() && is_due(members_[found->second])) {
      members_[found->second].failures = std::max(members_[found->second].failures, 1);
      lose(members_[found->second], "its slurmd does not answer; jobtop will try again", 45);
    }
  }
  probe_.reset();
  for (const bool upload : {false, true}) {
    std::vector<std::size_t> nodes;
    for (std::size_t node = 0; node < members_.size(); ++node) {
      const auto& member = members_[node];
      if (is_due(member) && member.component == probed_component_ && member.needs_upload == upload) {
        nodes.push_back(node);
      }
    }
    if (!nodes.empty()) connect(std::move(nodes), upload);
  }
}

bool CollectorPool::poll_group(Group& group, Seconds now, bool may_launch) {
  const Seconds orphan_seconds = configuration_.orphan_seconds;
  const bool ended = group.link->has_ended();
  const auto start_limit = route_.start_timeout() + 0.02 * static_cast<double>(group.nodes.size());
  const bool clogged =
      group.link->writes() > group.intact_until_write.value_or(group.link->writes()) + kMostWritesPastAbsence;
  bool in_use = false;
  for (const auto node : group.nodes) {
    auto& member = members_[node];
    if (member.group != &group) continue;
    if (!may_launch && member.heard_at) member.heard_at = now;
    if (ended || (!member.heard_at && now - group.started_at > (group.suspicion.empty() ? start_limit : 2))) {
      lose(member, group.suspicion.empty() || member.heard_at ? group.link->explain_failure() : group.suspicion);
    } else if (member.heard_at && now - *member.heard_at > orphan_seconds + 3 * configuration_.interval) {
      lose(member, "it has sent nothing for too long; jobtop will try again", 45);
    } else if (clogged) {
      member.group = nullptr;
    } else {
      in_use = true;
    }
  }
  const bool greeted = !group.uploads_collector || group.link->writes() > 0;
  if (in_use && (group.owes_configuration || (greeted && now - group.heartbeat_at > orphan_seconds / 4))) {
    if (group.link->backlog() == 0) send_configuration(group);
  }
  return in_use;
}

void CollectorPool::poll(bool may_launch) {
  const auto now = steady_now();
  // After Ctrl-Z it is we who were silent.
  const bool was_asleep = now - std::exchange(polled_at_, now) > 5;
  groups_.remove_if([&](Group& group) {
    if (was_asleep) group.started_at = now;
    if (poll_group(group, now, may_launch && !was_asleep)) return false;
    damaged_in_closed_ += group.link->damaged_frames();
    return true;
  });
  if (may_launch) launch_due_nodes(now);
}

void CollectorPool::configure(Configure configuration, bool urgent) {
  configuration_ = std::move(configuration);
  for (auto& group : groups_) {
    if (urgent && group.link->writes() > 0) group.owes_configuration = true;
  }
}

void CollectorPool::broadcast(const Body& body) {
  for (auto& group : groups_) {
    if (group.link->writes() > 0) group.link->send(body);
  }
}

void CollectorPool::send_to(std::size_t node, const std::function<Body(const std::string&)>& make) {
  const auto& member = members_[node];
  if (member.group != nullptr) {
    member.group->link->send(make(route_.launcher == Launcher::kSrun ? member.name : ""));
  }
}

Route CollectorPool::route_to(std::size_t node) const {
  auto route = route_;
  if (members_[node].needs_upload) route.collector = members_[node].executable;
  return route;
}

std::uint64_t CollectorPool::damaged_frames() const {
  auto count = damaged_in_closed_;
  for (const auto& group : groups_) count += group.link->damaged_frames();
  return count;
}

}  // namespace jobtop
