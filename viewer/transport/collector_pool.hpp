// Keeps a collector running on every node: starts them, gives them a heartbeat, and starts again those that are lost.
#pragma once

#include <list>
#include <unordered_map>

#include "viewer/transport/connection.hpp"

namespace jobtop {

class CollectorPool {
 public:
  // Nodes are numbered as in Route::nodes.
  struct Listener {
    std::function<void(std::size_t node, Body&&)> message;
    std::function<void(std::size_t node, const std::string& why)> lost;
  };

  CollectorPool(EventLoop& loop, Route route, std::uint32_t ssh_batch, Configure configuration, Listener listener);

  // To be called several times a second. While `may_launch` is false, as for a suspended job, nothing is started.
  void poll(bool may_launch);
  // Sent at once if `urgent`, else with the next heartbeat.
  void configure(Configure configuration, bool urgent);
  void broadcast(const Body& body);
  // `make` gets the name by which the node's collector knows that it is meant.
  void send_to(std::size_t node, const std::function<Body(const std::string&)>& make);

  // The route by which a relay reaches a node whose collector runs, even if that had to be uploaded there.
  Route route_to(std::size_t node) const;
  std::uint64_t damaged_frames() const;

 private:
  struct Group {
    std::unique_ptr<Connection> link;
    std::vector<std::size_t> nodes;
    bool uploads_collector = false;
    bool owes_configuration = false;
    Seconds started_at = 0;
    Seconds heartbeat_at = 0;
    // Why a node that says no hello may have failed.
    std::string suspicion;
    // When a node first went absent, counted in writes.
    std::optional<std::size_t> intact_until_write;
  };
  struct Member {
    std::string name;
    std::size_t component = 0;
    Group* group = nullptr;
    // Nothing until it has said hello.
    std::optional<Seconds> heard_at;
    Seconds launch_at = 0;
    int failures = 0;
    bool needs_upload = false;
    std::string executable;
  };

  void launch_due_nodes(Seconds now);
  void connect(std::vector<std::size_t> nodes, bool upload);
  Member* member_of(const Group& group, const std::string& name);
  void receive(Group& group, Message&& message);
  void on_launch_error(Group& group, const LaunchError& launch_error);
  void lose(Member& member, const std::string& why, Seconds most_delay = 300);
  void send_configuration(Group& group);
  // False when the connection is of no more use.
  bool poll_group(Group& group, Seconds now, bool may_launch);

  EventLoop& loop_;
  Route route_;
  std::uint32_t ssh_batch_;
  Configure configuration_;
  Listener listener_;
  std::vector<Member> members_;
  std::unordered_map<std::string, std::size_t> numbers_;
  std::list<Group> groups_;
  std::optional<Query> probe_;
  std::size_t probed_component_ = 0;
  std::uint64_t damaged_in_closed_ = 0;
  Seconds polled_at_ = steady_now();
};

}  // namespace jobtop
