// One ssh for each node.
#include <fmt/format.h>

#include "common/base/strings.hpp"
#include "viewer/transport/shell_transport.hpp"

namespace jobtop {
namespace {

class SshTransport : public ShellTransport {
 public:
  SshTransport(EventLoop& loop, const Settings& settings, bool shares_files)
      : ShellTransport(loop),
        ssh_(settings.ssh),
        traits_{"ssh", settings.connect_seconds, settings.ssh_batch, shares_files} {}
  Traits traits() const override { return traits_; }

 private:
  Carrier carrier_for(const NodeNames& nodes, const Command& on_node) const override {
    auto command = ssh_;
    // The owner's ~/.ssh/config could run commands on root's machine, and so could the start-up files of their shell.
    if (loop().child_user()) {
      constexpr const char* kSiteFile = "/etc/ssh/ssh_config";
      command.insert(command.begin(), {"env", "SHELL=/bin/sh"});
      if (std::count(ssh_.begin(), ssh_.end(), "-F") == 0) {
        command.insert(command.end(), {"-F", file_exists(kSiteFile) ? kSiteFile : "/dev/null"});
      }
    }
    command.insert(command.end(), {"-T", "-x", "-a", "-o", "BatchMode=yes", "-o",
                                   fmt::format("ConnectTimeout={:.0f}", std::max(1.0, traits_.start_timeout / 2)), "-o",
                                   "ClearAllForwardings=yes", "--", nodes.front(),
                                   fmt::format("exec env {}=1 {}", kHelperVariable, shell_command(on_node))});
    return {{command}, [node = nodes.front()](const std::string& complaint, std::optional<int> /*status*/) {
              return fmt::format("ssh failed ({}); check that `ssh {} true` works without a password", complaint, node);
            }};
  }

  Command ssh_;
  Traits traits_;
};

}  // namespace

std::shared_ptr<Transport> make_ssh_transport(EventLoop& loop, const Settings& settings, bool shares_files) {
  return std::make_shared<SshTransport>(loop, settings, shares_files);
}

}  // namespace jobtop
