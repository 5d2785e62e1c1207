// A transport that has a command run /bin/sh on the nodes, with the frames on that command's input and output.
#pragma once

#include "common/settings/settings.hpp"
#include "viewer/transport/subprocess.hpp"
#include "viewer/transport/transport.hpp"

namespace jobtop {

class ShellTransport : public Transport {
 public:
  std::unique_ptr<Connection> connect(const Launch& launch, Connection::Handlers handlers) override;
  // A connection for each node.
  std::vector<NodeNames> split(const NodeNames& nodes) const override;
  // Learns nothing.
  Subscription probe(const NodeNames& nodes, std::function<void(Probe)> on_result) override;

 protected:
  struct Carrier {
    ChildSpec child;
    // From the last complaint, and the status if it has ended, to the cause and the next step.
    std::function<std::string(const std::string& complaint, std::optional<int> status)> explain;
    // Each line starts with its task's number.
    bool is_labelled = false;
    // Past an absent node.
    std::size_t most_writes = SIZE_MAX;
  };

  explicit ShellTransport(EventLoop& loop) : loop_(loop) {}
  virtual Carrier carrier_for(const NodeNames& nodes, const Command& on_node) const = 0;
  EventLoop& loop() const { return loop_; }

 private:
  class Stream;
  EventLoop& loop_;
};

std::shared_ptr<Transport> make_local_transport(EventLoop& loop, const Settings& settings);
// With `shares_files`, as within one cluster.
std::shared_ptr<Transport> make_ssh_transport(EventLoop& loop, const Settings& settings, bool shares_files);

// Where the nodes are expected to have it.
std::string collector_path(const Settings& settings);

}  // namespace jobtop
