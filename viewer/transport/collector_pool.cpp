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
constexpr Seconds kProbePatience = 25;

}  // namespace

Fleet::Fleet(EventLoop& loop, Route route, std::uint32_t ssh_batch, Configure configuration, Listener listener)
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

Fleet::Member* Fleet::member_of(const Connection& connection, const std::string& name) {
  const auto found = numbers_.find(name);
  if (connection.nodes.size() > 1 && found == numbers_.end()) return nullptr;
  auto& member = members_[connection.nodes.size() == 1 ? connection.nodes.front() : found->second];
  return member.connection == &connection ? &member : nullptr;
}

void Fleet::lose(Member& member, const std::string& why, Seconds most_delay) {
  if (member.connection != nullptr && !member.connection->intact_until_write) {
    member.connection->intact_until_write = member.connection->link->writes();
  }
  member.connection = nullptr;
  // Each new step is a call to the controller and a line in the job's accounting.
  member.launch_at = steady_now() + std::min(most_delay, 2 * std::pow(4, std::min(member.failures++, 5)));
  listener_.lost(static_cast<std::size_t>(&member - members_.data()), why);
}

void Fleet::receive(Connection& connection, Message&& message) {
  auto* member = member_of(connection, message.node);
  if (member == nullptr) return;
  member->heard_at = steady_now();
  if (*member->heard_at - connection.started_at > 60) member->failures = 0;
  if (const auto* hello = std::get_if<Hello>(&message.body)) {
    member->executable = hello->executable;
    connection.owes_configuration = connection.carries_collector;
  } else if (const auto* goodbye = std::get_if<Goodbye>(&message.body)) {
    if (goodbye->why == Parting::kGaveWay) member->failures = 5;
    if (goodbye->why == Parting::kTerminated) member->failures = std::max(member->failures, 1);
    lose(*member, goodbye->text.empty() ? "its collector was told to end" : goodbye->text);
    if (goodbye->why == Parting::kNothingLeft) member->launch_at = kForever * kForever;
  }
  listener_.message(static_cast<std::size_t>(member - members_.data()), std::move(message.body));
}

void Fleet::suffer(Connection& connection, const Mishap& mishap) {
  auto* member = member_of(connection, mishap.node);
  if (member != nullptr && mishap.lacks_collector && find_program(route_.collector)) {
    member->connection = nullptr;
    member->needs_carrying = true;
    // A moment, so that one step serves all nodes that lack it.
    member->launch_at = steady_now() + 0.3;
    connection.intact_until_write = 0;
  } else if (member != nullptr) {
    lose(*member, mishap.text);
  } else if (mishap.node.empty()) {
    // It does not say which node it is, so it is whichever has not said hello.
    connection.suspicion = mishap.text;
  }
}

void Fleet::send_configuration(Connection& connection) {
  auto configuration = configuration_;
  if (route_.launcher != Launcher::kSrun) {
    // The node may know itself by another name than the user does.
    const auto& name = members_[connection.nodes.front()].name;
    auto& wanted = configuration.detailed_nodes;
    configuration.detailed = configuration.detailed || std::find(wanted.begin(), wanted.end(), name) != wanted.end();
    wanted.clear();
    if (configuration.viewed) {
      configuration.viewed =
          configuration.viewed->node == name ? std::optional(NodePid{"", configuration.viewed->pid}) : std::nullopt;
    }
  }
  connection.link->send(std::move(configuration));
  connection.heartbeat_at = steady_now();
  connection.owes_configuration = false;
}

void Fleet::connect(std::vector<std::size_t> nodes, bool carry) {
  auto& connection = connections_.emplace_back();
  connection.nodes = std::move(nodes);
  connection.carries_collector = carry;
  connection.started_at = connection.heartbeat_at = steady_now();
  std::vector<std::string> names;
  for (const auto node : connection.nodes) names.push_back(members_[node].name);
  try {
    connection.link = std::make_unique<Link>(
        loop_, route_, names, Command{"--stream"}, carry,
        Link::Handlers{[this, &connection](Message&& message) { receive(connection, std::move(message)); },
                       [this, &connection](const Mishap& mishap) { suffer(connection, mishap); }});
  } catch (const std::runtime_error& error) {
    for (const auto node : connection.nodes) lose(members_[node], error.what());
    connections_.pop_back();
    return;
  }
  for (const auto node : connection.nodes) {
    members_[node].connection = &connection;
    members_[node].heard_at.reset();
  }
  // The shell that takes in a carried collector might swallow what follows it.
  if (!carry) send_configuration(connection);
}

void Fleet::launch_due_nodes(Seconds now) {
  const auto is_due = [&](const Member& member) { return member.connection == nullptr && member.launch_at <= now; };
  if (route_.launcher != Launcher::kSrun) {
    auto starting = static_cast<std::size_t>(std::count_if(members_.begin(), members_.end(), [](auto& member) {
      return member.connection != nullptr && !member.heard_at;
    }));
    for (std::size_t node = 0; node < members_.size() && starting < ssh_batch_; ++node) {
      if (!is_due(members_[node])) continue;
      connect({node}, members_[node].needs_carrying);
      ++starting;
    }
    return;
  }

  if (!probe_) {
    const auto due = std::find_if(members_.begin(), members_.end(), is_due);
    if (due == members_.end()) return;
    probed_component_ = due->component;
    probe_.emplace(loop_, probe_command(route_.components[probed_component_]), kProbePatience);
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
  for (const bool carry : {false, true}) {
    std::vector<std::size_t> nodes;
    for (std::size_t node = 0; node < members_.size(); ++node) {
      const auto& member = members_[node];
      if (is_due(member) && member.component == probed_component_ && member.needs_carrying == carry) {
        nodes.push_back(node);
      }
    }
    if (!nodes.empty()) connect(std::move(nodes), carry);
  }
}

bool Fleet::tend_connection(Connection& connection, Seconds now, bool may_launch) {
  const Seconds orphan_seconds = configuration_.orphan_seconds;
  const bool ended = connection.link->has_ended();
  const auto start_limit = route_.start_patience() + 0.02 * static_cast<double>(connection.nodes.size());
  const bool clogged = connection.link->writes() >
                       connection.intact_until_write.value_or(connection.link->writes()) + kMostWritesPastAbsence;
  bool in_use = false;
  for (const auto node : connection.nodes) {
    auto& member = members_[node];
    if (member.connection != &connection) continue;
    if (!may_launch && member.heard_at) member.heard_at = now;
    if (ended || (!member.heard_at && now - connection.started_at > (connection.suspicion.empty() ? start_limit : 2))) {
      lose(member,
           connection.suspicion.empty() || member.heard_at ? connection.link->explain_failure() : connection.suspicion);
    } else if (member.heard_at && now - *member.heard_at > orphan_seconds + 3 * configuration_.interval) {
      lose(member, "it has sent nothing for too long; jobtop will try again", 45);
    } else if (clogged) {
      member.connection = nullptr;
    } else {
      in_use = true;
    }
  }
  const bool greeted = !connection.carries_collector || connection.link->writes() > 0;
  if (in_use && (connection.owes_configuration || (greeted && now - connection.heartbeat_at > orphan_seconds / 4))) {
    if (connection.link->backlog() == 0) send_configuration(connection);
  }
  return in_use;
}

void Fleet::tend(bool may_launch) {
  const auto now = steady_now();
  // After Ctrl-Z it is we who were silent.
  const bool was_asleep = now - std::exchange(tended_at_, now) > 5;
  connections_.remove_if([&](Connection& connection) {
    if (was_asleep) connection.started_at = now;
    if (tend_connection(connection, now, may_launch && !was_asleep)) return false;
    damaged_in_closed_ += connection.link->damaged_frames();
    return true;
  });
  if (may_launch) launch_due_nodes(now);
}

void Fleet::configure(Configure configuration, bool urgent) {
  configuration_ = std::move(configuration);
  for (auto& connection : connections_) {
    if (urgent && connection.link->writes() > 0) connection.owes_configuration = true;
  }
}

void Fleet::broadcast(const Body& body) {
  for (auto& connection : connections_) {
    if (connection.link->writes() > 0) connection.link->send(body);
  }
}

void Fleet::send_to(std::size_t node, const std::function<Body(const std::string&)>& make) {
  const auto& member = members_[node];
  if (member.connection != nullptr) {
    member.connection->link->send(make(route_.launcher == Launcher::kSrun ? member.name : ""));
  }
}

Route Fleet::route_to(std::size_t node) const {
  auto route = route_;
  if (members_[node].needs_carrying) route.collector = members_[node].executable;
  return route;
}

std::uint64_t Fleet::damaged_frames() const {
  auto count = damaged_in_closed_;
  for (const auto& connection : connections_) count += connection.link->damaged_frames();
  return count;
}

}  // namespace jobtop
