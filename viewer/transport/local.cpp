// This machine, through a pipe.
#include <fmt/format.h>

#include "viewer/transport/shell_transport.hpp"

namespace jobtop {
namespace {

class LocalTransport : public ShellTransport {
 public:
  LocalTransport(EventLoop& loop, Seconds timeout) : ShellTransport(loop), timeout_(timeout) {}
  Traits traits() const override { return {.name = "local", .start_timeout = timeout_}; }

 private:
  Carrier carrier_for(const NodeNames& /*nodes*/, const Command& on_node) const override {
    return {{on_node, ChildCleanup::kEndOfInput}, [](const std::string& complaint, std::optional<int> /*status*/) {
              return fmt::format("the collector failed ({}); try jobtop doctor", complaint);
            }};
  }

  Seconds timeout_;
};

}  // namespace

std::shared_ptr<Transport> make_local_transport(EventLoop& loop, const Settings& settings) {
  return std::make_shared<LocalTransport>(loop, settings.connect_seconds);
}

}  // namespace jobtop
