// jobtop stacks.
#include <fmt/format.h>

#include "common/base/error.hpp"
#include "viewer/commands/commands.hpp"
#include "viewer/report/json_report.hpp"
#include "viewer/report/text_report.hpp"
#include "viewer/session/recording.hpp"

namespace jobtop {
namespace {

using StackSamples = std::vector<std::vector<ProcessStacks>>;

StackSamples recorded_stacks(const std::string& path) {
  Recording recording(path);
  StackSamples samples;
  for (std::optional moment = recording.at(-1); moment; moment = recording.after(moment->state.time)) {
    if (!moment->stacks.empty()) samples = {moment->stacks};
  }
  if (samples.empty()) {
    throw Failure(fmt::format("{} holds no stacks; on the live screen, press b and then w to save some", path));
  }
  return samples;
}

StackSamples live_stacks(EventLoop& loop, const Options& options) {
  constexpr Seconds kPauseBetweenSamples = 0.3;
  const auto session = attach(loop, options);
  const Progress progress(loop, "taking stacks");
  StackSamples samples;
  while (samples.size() < options.samples) {
    if (!samples.empty()) loop.run_until([] { return false; }, kPauseBetweenSamples);
    const auto replies = session->request_stacks(options.all_threads, !options.unfold);
    loop.run_until([&] { return replies->is_complete(); });
    loop.check_stop();
    add_absent_nodes(session->state(), samples.emplace_back(replies->stacks));
  }
  return samples;
}

}  // namespace

int run_stacks(EventLoop& loop, const Options& options) {
  const auto stacks = merge_stacks(
      options.replay.empty() ? live_stacks(loop, options) : recorded_stacks(options.replay), !options.unfold);
  print(loop, options.json ? json_stacks(stacks) : printable_lines(describe_stacks(stacks)));
  if (!stacks.groups.empty()) return 0;
  throw Failure(stacks.unavailable.empty()
                    ? "nothing runs but shells and launchers; try again once the program has started"
                    : "no stack could be taken: " + stacks.unavailable.front().problem);
}

}  // namespace jobtop
