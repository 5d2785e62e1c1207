// Stands where srun would, and speaks for a whole simulated job. SIMULATED_NODES and SIMULATED_RANKS give its shape.
#include <unistd.h>

#include <algorithm>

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
  FrameReader orders(false, {[&](Message&& message) {
                       if (const auto* configure = std::get_if<Configure>(&message.body)) configuration = *configure;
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
