// The node's Ethernet interfaces and RDMA ports.
#pragma once

#include <map>

#include "collector/kernel/blocking_calls.hpp"
#include "collector/kernel/kernel.hpp"
#include "common/model/node.hpp"

namespace jobtop {

struct LinkCounters {
  std::optional<Bytes> received;
  std::optional<Bytes> sent;
  std::optional<std::uint64_t> errors;
  Seconds time = 0;
};
// From /proc/net/dev.
LinkCounters parse_interface_counters(std::string_view table, std::string_view name);

class LinkMeter {
 public:
  explicit LinkMeter(std::shared_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}
  void measure(BlockingCalls& blocking_calls, NodeState& node);

  struct Link {
    LinkState state;
    // Of an RDMA port, in sysfs.
    std::string folder;
    LinkCounters counters;
  };

 private:
  void note(const Link& reading);

  std::shared_ptr<Kernel> kernel_;
  KeptFile interfaces_file_;
  // As last found, with the counters of ports; and with rates, by name.
  std::vector<Link> found_;
  std::map<std::string, Link> known_;
  std::future<std::vector<Link>> pending_;
  std::optional<Seconds> searched_at_;
  Seconds errors_read_at_ = 0;
};

}  // namespace jobtop
