// Stands where srun would, and speaks for a whole simulated job. SIMULATED_NODES and SIMULATED_RANKS give its shape.
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/base/strings.hpp"
#include "common/system/child.hpp"
#include "tests/support/simulator.hpp"

int main() {
  using namespace jobtop;
  const auto setting = [](const char* name) {
    return parse_number<std::uint32_t>(environment_value(name)).value_or(1);
  };
  const auto nodes = setting("SIMULATED_NODES");
  Simulator simulator(nodes, setting("SIMULATED_RANKS"));
  std::optional<Configure> configuration;
  const auto answer = [&](const auto* request) {
    for (std::uint32_t node = 0; node < nodes && request != nullptr; ++node) {
      write_all(STDOUT_FILENO, simulator.frames_of(node, *request));
    }
  };
  // As a collector does, a node that is newly asked for detail sends it at once.
  const auto reconfigure = [&](const Configure& next) {
    const auto before = std::exchange(configuration, next).value_or(next).detailed_nodes;
    for (const auto& name : next.detailed_nodes) {
      if (std::count(before.begin(), before.end(), name) > 0) continue;
      write_all(STDOUT_FILENO, simulator.frames_of(parse_number<std::uint32_t>(name.substr(1)).value_or(1) - 1, next));
    }
  };
  FrameReader orders(false, {[&](Message&& message) {
                       if (const auto* configure = std::get_if<Configure>(&message.body)) reconfigure(*configure);
                       answer(std::get_if<StacksRequest>(&message.body));
                       answer(std::get_if<ProfileRequest>(&message.body));
                     }});
  // Nodes are not in step, so each round is spread over its interval.
  constexpr std::uint32_t kSlices = 40;
  Seconds due = 0;
  for (std::uint32_t slice = 0;;) {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    wait_for_events({&input, 1}, configuration ? due - steady_now() : 1);
    if (input.revents != 0) {
      const auto bytes = read_some(STDIN_FILENO);
      if (!bytes) return 0;
      orders.feed(*bytes);
    }
    if (!configuration || steady_now() < due) continue;
    due = std::max(due, steady_now() - 1) + configuration->interval / kSlices;
    if (slice == 0) simulator.advance(configuration->interval);
    std::string frames;
    for (auto node = slice; node < nodes; node += kSlices) frames += simulator.frames_of(node, *configuration);
    if (!write_all(STDOUT_FILENO, frames)) return 0;
    slice = (slice + 1) % kSlices;
  }
}
