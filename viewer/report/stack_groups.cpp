#include "viewer/report/stack_groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/strings.hpp"
#include "common/model/runtimes.hpp"

namespace jobtop {
namespace {

bool is_mpi_call(const Frame& frame) { return !mpi_call_of(frame).empty(); }

// A library that an application calls into, and whose insides are of no interest.
bool is_runtime(const Frame& frame) { return runtime_of(frame) != Runtime::kOwn; }

std::vector<Frame> fold_frames(std::vector<Frame> frames) {
  const auto entry =
      std::find_if(frames.begin(), frames.end(), [](const Frame& frame) { return frame.function == "main"; });
  if (entry != frames.end()) frames.erase(frames.begin(), entry);
  if (const auto call = std::find_if(frames.begin(), frames.end(), is_mpi_call); call != frames.end()) {
    frames.erase(call + 1, frames.end());
    // Its names are one function, and libraries differ in which they show.
    frames.back().function = "P" + mpi_call_of(frames.back());
  } else {
    // Of the runtime's frames at the top, the one that the application called says it all.
    const auto own = std::find_if(frames.rbegin(), frames.rend(),
                                  [](const Frame& frame) { return !is_runtime(frame) && frame != gap_frame(); });
    if (own != frames.rbegin() && own != frames.rend()) frames.erase(own.base() + 1, frames.end());
  }
  const auto last = frames.empty() ? Frame() : frames.back();
  std::erase_if(frames,
                [&](const Frame& frame) { return frame != last && (is_runtime(frame) || frame.function == "_start"); });
  return frames;
}

// A call site tells two calls of one function apart; the innermost line merely changes as it runs.
std::vector<std::string> path_of(const std::vector<Frame>& frames) {
  std::vector<std::string> path;
  for (const auto& frame : frames) {
    const bool innermost = &frame == &frames.back();
    path.push_back(!innermost ? describe(frame) : frame.function.empty() ? frame.module : frame.function);
  }
  return path;
}

void enrol(StackGroup& group, const ProcessStacks& process) {
  if (process.rank && *process.rank <= IdSet::kMaxId) group.ranks.insert(*process.rank);
  if (group.owners.empty() || group.owners.back().process != process.process ||
      group.owners.back().node != process.node) {
    group.owners.push_back({process.node, process.process, process.name});
  }
}

void grow_tree(const MergedStacks& stacks, const std::vector<std::size_t>& members, std::size_t level, int depth,
               std::vector<StackLine>& lines) {
  std::vector<std::pair<std::string, std::vector<std::size_t>>> branches;
  for (const auto member : members) {
    const auto& frames = stacks.groups[member].frames;
    if (level >= frames.size()) continue;
    const auto text = describe(frames[level]);
    const auto branch = std::find_if(branches.begin(), branches.end(), [&](auto& held) { return held.first == text; });
    (branch != branches.end() ? branch->second : branches.emplace_back(text, std::vector<std::size_t>()).second)
        .push_back(member);
  }
  for (const auto& [text, below] : branches) {
    StackGroup all;
    for (const auto member : below) {
      all.ranks |= stacks.groups[member].ranks;
      all.owners.insert(all.owners.end(), stacks.groups[member].owners.begin(), stacks.groups[member].owners.end());
    }
    lines.push_back({depth, text, level == 0 || below.size() < members.size() ? all.who() : "", below.front()});
    grow_tree(stacks, below, level + 1, depth + 1, lines);
  }
}

}  // namespace

std::string StackGroup::who() const {
  if (!ranks.empty()) return describe_ranks(ranks);
  if (owners.size() != 1) return counted(owners.size(), "process");
  return owners.front().process.pid == 0
             ? owners.front().node
             : fmt::format("{} (PID {} on {})", owners.front().name, owners.front().process.pid, owners.front().node);
}

bool StackGroup::is_whole() const { return std::find(frames.begin(), frames.end(), gap_frame()) == frames.end(); }

std::string MergedStacks::stop_notice() const {
  if (stopped_threads == 0) return "";
  return fmt::format(
      "Perf events are forbidden here, so jobtop stopped {} for a moment; jobtop doctor says what to ask for.",
      counted(stopped_threads, "running thread"));
}

std::string StackGroup::sentence() const {
  const bool one = ranks.empty() ? owners.size() == 1 : ranks.size() == 1;
  if (frames.empty()) return fmt::format("{}: {}", who(), problem);
  // In Python, all that is written in C is a runtime.
  const bool is_python =
      std::any_of(frames.begin(), frames.end(), [](auto& frame) { return frame.module == kPythonModule; });
  const auto own = std::find_if(frames.rbegin(), frames.rend(), [&](auto& frame) {
    if (is_python) return frame.module == kPythonModule;
    return !frame.function.empty() && frame != gap_frame() && !is_runtime(frame) && !is_mpi_call(frame);
  });
  const auto call = std::find_if(frames.begin(), frames.end(), is_mpi_call);
  const auto named = std::find_if(frames.rbegin(), own, [](auto& frame) { return !frame.function.empty(); });
  const auto inner = call != frames.end() ? mpi_call_of(*call) : name_of(named != own ? *named : frames.back());
  const auto motion = fmt::format("{}{}",
                                  !is_stuck   ? ""
                                  : *is_stuck ? "; there in every sample"
                                              : "; moving",
                                  is_whole() ? "" : "; frames are missing at ...");
  if (own == frames.rend() || own == frames.rbegin()) {
    return fmt::format("{} {} in {}{}", who(), one ? "is" : "are", own == frames.rend() ? inner : describe(*own),
                       motion);
  }
  return fmt::format("{} {} in {}, called from {}{}", who(),
                     call != frames.end() ? (one ? "waits" : "wait") : (one ? "is" : "are"), inner, describe(*own),
                     motion);
}

MergedStacks merge_stacks(const std::vector<std::vector<ProcessStacks>>& samples, bool fold) {
  MergedStacks merged{.samples = samples.size()};
  if (samples.empty()) return merged;
  std::map<std::pair<std::string, ProcessId>, std::set<std::vector<std::string>>> places;
  std::set<std::pair<std::string, Pid>> stopped;
  for (const auto& sample : samples) {
    for (const auto& process : sample) {
      for (const auto& thread : process.threads) {
        if (thread.was_stopped) stopped.emplace(process.node, thread.tid);
      }
      if (!process.threads.empty()) {
        places[{process.node, process.process}].insert(path_of(fold_frames(process.threads.front().frames)));
      }
    }
  }
  merged.stopped_threads = stopped.size();
  std::map<std::pair<bool, std::vector<std::string>>, StackGroup> groups;
  std::map<std::string, StackGroup> unavailable;
  for (const auto& process : samples.back()) {
    if (process.threads.empty()) {
      enrol(unavailable.try_emplace(process.problem, StackGroup{.problem = process.problem}).first->second, process);
    }
    for (const auto& thread : process.threads) {
      const bool is_main = &thread == &process.threads.front();
      const auto frames = fold ? fold_frames(thread.frames) : thread.frames;
      auto& group = groups.try_emplace({is_main, path_of(frames)}, StackGroup{.frames = frames, .is_main = is_main})
                        .first->second;
      enrol(group, process);
      if (is_main && samples.size() > 1) {
        group.is_stuck = group.is_stuck.value_or(true) && places[{process.node, process.process}].size() == 1;
      }
    }
  }
  for (auto& entry : groups) merged.groups.push_back(std::move(entry.second));
  for (auto& entry : unavailable) merged.unavailable.push_back(std::move(entry.second));
  // Among groups of one size, a rank in a collective call is more likely a victim than the cause.
  const auto order = [](const StackGroup& group) {
    const auto call = std::find_if(group.frames.begin(), group.frames.end(), is_mpi_call);
    const auto name = call == group.frames.end() ? "" : lower_case(call->function);
    const int innocence = name.empty() ? 0
                          : contains(name, "all") || contains(name, "barrier") || contains(name, "cast") ||
                                  contains(name, "reduce") || contains(name, "finalize")
                              ? 2
                              : 1;
    return std::tuple(!group.is_main, group.owners.size(), innocence, group.ranks.empty() ? 0 : group.ranks.front());
  };
  std::stable_sort(merged.groups.begin(), merged.groups.end(), [&](auto& a, auto& b) { return order(a) < order(b); });
  return merged;
}

void add_absent_nodes(const JobState& state, std::vector<ProcessStacks>& sample) {
  std::set<std::string> answered;
  std::set<Rank> present;
  for (const auto& process : sample) {
    answered.insert(process.node);
    if (process.rank) present.insert(*process.rank);
  }
  for (const auto& node : state.nodes) {
    for (const auto& exit : node.exits) {
      const auto& groups = node.report ? node.report->summary.groups : std::vector<RankGroup>();
      const bool has_peers = std::any_of(groups.begin(), groups.end(),
                                         [&](const RankGroup& group) { return group.launch_id == exit.launch_id; });
      if (has_peers && !present.contains(exit.rank)) {
        sample.push_back({node.name, exit.process, exit.name, exit.rank, {}, "it has gone"});
      }
    }
    if (answered.contains(node.name) || (node.is_live() && node.report->summary.groups.empty())) continue;
    const auto problem =
        fmt::format("the node {}", node.is_live() ? "did not answer" : "is " + std::string(name_of(node.status))) +
        (node.note.empty() ? "" : ": " + node.note);
    RankSet ranks;
    for (const auto& group : node.report ? node.report->summary.groups : std::vector<RankGroup>()) ranks |= group.ranks;
    for (const auto rank : ranks.ids()) sample.push_back({.node = node.name, .rank = rank, .problem = problem});
    if (ranks.empty()) sample.push_back({.node = node.name, .problem = problem});
  }
}

std::vector<StackLine> stack_tree(const MergedStacks& stacks, bool main_threads) {
  std::vector<std::size_t> members;
  for (std::size_t index = 0; index < stacks.groups.size(); ++index) {
    if (stacks.groups[index].is_main == main_threads) members.push_back(index);
  }
  std::vector<StackLine> lines;
  grow_tree(stacks, members, 0, 0, lines);
  return lines;
}

std::vector<std::string> describe_stacks(const MergedStacks& stacks) {
  std::vector<std::string> lines;
  for (const auto& group : stacks.groups) {
    if (group.is_main) lines.push_back(group.sentence());
  }
  for (const auto& group : stacks.unavailable) lines.push_back("no stack of " + group.sentence());
  if (stacks.stopped_threads > 0) lines.push_back(stacks.stop_notice());
  for (const bool main_threads : {true, false}) {
    const auto tree = stack_tree(stacks, main_threads);
    if (!tree.empty()) lines.emplace_back();
    if (!tree.empty() && !main_threads) lines.emplace_back("Other threads:");
    for (const auto& line : tree) {
      lines.push_back(fmt::format("{:{}}{}{}", "", std::min(line.depth, 30) * 2, line.text,
                                  line.who.empty() ? "" : "  [" + line.who + "]"));
    }
  }
  return lines;
}

}  // namespace jobtop
