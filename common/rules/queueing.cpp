#include "common/rules/queueing.hpp"

#include <fmt/format.h>
#include <algorithm>

namespace jobtop {
namespace {

constexpr float kNewestWeight = 0.3F;
// Twice in the last three samples, at the least.
constexpr float kTellingShare = 0.35F;
constexpr float kForgottenShare = 0.02F;
// A process at the other end of a pipe that works this much is the bottleneck.
constexpr Percent kFlatOut = 80;

bool passes_data(BlockerKind kind) {
  return kind == BlockerKind::kEmptyPipe || kind == BlockerKind::kFullPipe || kind == BlockerKind::kReceive ||
         kind == BlockerKind::kSend;
}

}  // namespace

void Queueing::note(const NodeState& sample) {
  for (auto& entry : queues_) entry.second.share *= 1 - kNewestWeight;
  std::erase_if(queues_, [](const auto& entry) { return entry.second.share < kForgottenShare; });
  std::map<std::pair<BlockerKind, std::string>, Queue> now;
  for (const auto& process : sample.processes) {
    if (!process.blocker) continue;
    const auto& blocker = *process.blocker;
    const auto* holder = sample.find(blocker.holder);
    // One that only collects results or a log would have nothing to do anyway.
    const bool is_held_up = passes_data(blocker.kind) && holder != nullptr && holder != &process &&
                            holder->demand() >= kFlatOut && process.demand() >= kBusyThreadDemand;
    if (is_held_up || blocker.kind == BlockerKind::kFileLock || blocker.kind == BlockerKind::kStep) {
      now[{blocker.kind, is_held_up ? std::to_string(blocker.holder) : blocker.object}] = {
          0, blocker.what, describe(process), holder != nullptr ? describe(*holder) : ""};
    }
  }
  for (auto& [key, queue] : now) {
    queue.share = queues_[key].share + kNewestWeight;
    queues_[key] = std::move(queue);
  }
}

void Queueing::explain(const RuleInput& input, Finding& finding) const {
  const auto longest = std::max_element(queues_.begin(), queues_.end(),
                                        [](auto& a, auto& b) { return a.second.share < b.second.share; });
  if (longest == queues_.end() || longest->second.share < kTellingShare) return;
  const auto kind = longest->first.first;
  const auto& [share, what, waiter, holder] = longest->second;
  if (kind == BlockerKind::kStep) {
    finding.cause = fmt::format("{} waits for {}. {}", waiter, what, input.advice().step_is_held_up);
    finding.remedy = remedy_for_waiting_step(input.advice(), input.node);
  } else if (kind == BlockerKind::kFileLock) {
    finding.cause = fmt::format("The workers queue for {}, so only its holder works.", what);
    finding.remedy =
        "Do the work outside the lock, or give each worker a file of its own. More workers would only queue too.";
  } else {
    finding.cause =
        fmt::format("{} keeps waiting for {}: {} is at the other end, and cannot keep up.", waiter, what, holder);
    finding.remedy = fmt::format("Speed up {}, or run several of it; or ask for fewer cores.", holder);
  }
}

std::string remedy_for_waiting_step(const SchedulerAdvice& advice, const NodeState& node) {
  const auto waits = [](const ProcessState& process) {
    return process.blocker && process.blocker->kind == BlockerKind::kStep;
  };
  const auto steps = 1 + static_cast<Bytes>(std::count_if(node.processes.begin(), node.processes.end(), waits));
  const auto at_once = std::clamp<Bytes>(steps, 1, std::max<Bytes>(2, node.granted_cores()));
  const auto tasks =
      std::count_if(node.processes.begin(), node.processes.end(), [](auto& process) { return process.leads_rank; });
  return format_advice(tasks < node.granted_cores() ? advice.share_among_steps : advice.overlap_steps,
                       node.memory.limit_bytes.value_or(0) / at_once / kMiB);
}

}  // namespace jobtop
