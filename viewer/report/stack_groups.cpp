#include "viewer/report/stack_groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/strings.hpp"
#include "common/model/place.hpp"
#include "common/model/runtimes.hpp"
#include "common/model/stack_merger.hpp"

namespace jobtop {
namespace {

// A group in the making.
struct Members {
  StackGroup group;
  std::vector<IdSet::Range> ranks;
  // It has several threads in this group, but counts once.
  const ProcessStacks* last = nullptr;

  void enrol(const ProcessStacks& process) {
    if (std::exchange(last, &process) == &process) return;
    if (process.rank && *process.rank <= IdSet::kMaxId) ranks.push_back({*process.rank, *process.rank});
    group.owners.push_back({process.node, {process.process}, process.name});
    ++group.process_count;
    group.is_busy = group.is_busy || !process.workers.empty();
    for (const auto& twins : process.twins) {
      ranks.insert(ranks.end(), twins.ranks.ranges().begin(), twins.ranks.ranges().end());
      group.owners.push_back({twins.node, twins.processes, process.name});
      group.process_count += twins.processes.size();
    }
  }
  StackGroup take() {
    group.ranks = IdSet::of_ranges(std::move(ranks));
    return std::move(group);
  }
};

template <class Visit>
void for_each_process(const ProcessStacks& process, Visit visit) {
  visit(process.node, process.process);
  for (const auto& twins : process.twins) {
    for (const auto id : twins.processes) visit(twins.node, id);
  }
}

// Whether each process was in the same place in every sample.
class Motion {
 public:
  void note(const ProcessStacks& process) {
    if (process.threads.empty()) return;
    const auto place =
        numbers_.try_emplace(path_of(fold_frames(process.threads.front().frames)), numbers_.size() + 1).first->second;
    for_each_process(process, [&](const std::string& node, ProcessId id) {
      auto& held = places_[node].try_emplace(id, place).first->second;
      if (held != place) held = kMoved;
    });
  }
  bool is_stuck(const ProcessStacks& process) {
    bool stuck = true;
    for_each_process(process,
                     [&](const std::string& node, ProcessId id) { stuck = stuck && places_[node][id] != kMoved; });
    return stuck;
  }

 private:
  static constexpr std::size_t kMoved = 0;
  std::map<std::vector<std::string>, std::size_t> numbers_;
  std::map<std::string, std::map<ProcessId, std::size_t>> places_;
};

std::size_t count_stopped_threads(const std::vector<std::vector<ProcessStacks>>& samples) {
  std::set<std::pair<std::string_view, Pid>> stopped;
  // The ids of twins' threads are not known, so the sample that stopped most stands for all.
  std::size_t of_twins = 0;
  for (const auto& sample : samples) {
    std::size_t count = 0;
    for (const auto& process : sample) {
      for (const auto& thread : process.threads) {
        if (!thread.was_stopped) continue;
        stopped.emplace(process.node, thread.tid);
        for (const auto& twins : process.twins) count += twins.processes.size();
      }
    }
    of_twins = std::max(of_twins, count);
  }
  return stopped.size() + of_twins;
}

std::string who_is_in(const MergedStacks& stacks, const std::vector<std::size_t>& members) {
  StackGroup all{.owners = {stacks.groups[members.front()].owners.front()}};
  std::vector<IdSet::Range> ranks;
  for (const auto member : members) {
    const auto& group = stacks.groups[member];
    ranks.insert(ranks.end(), group.ranks.ranges().begin(), group.ranks.ranges().end());
    all.process_count += group.process_count;
  }
  all.ranks = IdSet::of_ranges(std::move(ranks));
  return all.who();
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
    lines.push_back(
        {depth, text, level == 0 || below.size() < members.size() ? who_is_in(stacks, below) : "", below.front()});
    grow_tree(stacks, below, level + 1, depth + 1, lines);
  }
}

}  // namespace

std::string StackGroup::who() const {
  if (!ranks.empty()) return describe_ranks(ranks);
  if (process_count != 1) return counted(process_count, "process");
  const auto& owner = owners.front();
  const auto pid = owner.processes.front().pid;
  return pid == 0 ? owner.node : fmt::format("{} (PID {} on {})", owner.name, pid, owner.node);
}

bool StackGroup::is_whole() const { return std::find(frames.begin(), frames.end(), gap_frame()) == frames.end(); }

std::string MergedStacks::stop_notice() const {
  if (stopped_threads == 0) return "";
  return fmt::format(
      "Perf events are forbidden here, so jobtop stopped {} for a moment; jobtop doctor says what to ask for.",
      counted(stopped_threads, "running thread"));
}

std::vector<std::string> MergedStacks::remarks() const {
  constexpr std::size_t kMostHolders = 3;
  std::vector<std::string> lines;
  for (const auto& [node, pid, tid, place] : lock_holders) {
    if (tid == pid || lines.size() == kMostHolders) continue;
    lines.push_back(
        fmt::format("Thread {} of PID {} on {} holds the GIL{}.", tid, pid, node, place.empty() ? "" : ", " + place));
  }
  for (const auto& note : notes) lines.push_back(fmt::format("Note: {}.", note));
  if (stopped_threads > 0) lines.push_back(stop_notice());
  return lines;
}

std::string StackGroup::sentence() const {
  const bool one = ranks.empty() ? process_count == 1 : ranks.size() == 1;
  if (frames.empty()) return fmt::format("{}: {}", who(), problem);
  const auto own = std::find_if(frames.rbegin(), frames.rend(), [&](auto& frame) {
    if (has_script_frames(frames)) return &frame == &frames[own_frame(frames)];
    return !frame.function.empty() && frame != gap_frame() && !is_runtime(frame) && !is_mpi_call(frame);
  });
  const auto call = std::find_if(frames.begin(), frames.end(), is_mpi_call);
  const auto named = std::find_if(frames.rbegin(), own, [](auto& frame) { return !frame.function.empty(); });
  const auto inner =
      call != frames.end() ? mpi_call_of(*call) : short_name(name_of(named != own ? *named : frames.back()));
  const auto motion = fmt::format("{}{}",
                                  !is_stuck   ? ""
                                  : *is_stuck ? "; there in every sample"
                                              : "; moving",
                                  is_whole() ? "" : "; frames are missing at ...");
  if (has_script_frames(frames) && call == frames.end()) {
    return fmt::format("{} {} {}{}", who(), one ? "is" : "are", describe(place_of(frames)), motion);
  }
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
  merged.stopped_threads = count_stopped_threads(samples);
  Motion motion;
  for (const auto& sample : samples) {
    for (const auto& process : sample) {
      if (samples.size() > 1) motion.note(process);
    }
  }
  std::map<std::pair<bool, std::vector<std::string>>, Members> groups;
  std::map<std::string, Members> unavailable;
  for (const auto& process : samples.back()) {
    if (!process.note.empty() && !process.threads.empty()) merged.notes.insert(process.note);
    if (process.lock_holder != 0) {
      merged.lock_holders.push_back({process.node, process.process.pid, process.lock_holder, process.lock_place});
    }
    if (process.threads.empty()) {
      unavailable.try_emplace(process.problem, Members{{.problem = process.problem}}).first->second.enrol(process);
    }
    for (const auto& thread : process.threads) {
      const bool is_main = &thread == &process.threads.front();
      const auto frames = fold ? fold_frames(thread.frames) : thread.frames;
      auto& members =
          groups.try_emplace({is_main, path_of(frames)}, Members{{.frames = frames, .is_main = is_main}}).first->second;
      members.enrol(process);
      auto& is_stuck = members.group.is_stuck;
      if (is_main && samples.size() > 1) is_stuck = is_stuck.value_or(true) && motion.is_stuck(process);
    }
  }
  for (auto& entry : groups) merged.groups.push_back(entry.second.take());
  for (auto& entry : unavailable) merged.unavailable.push_back(entry.second.take());
  // Among groups of one size, a rank in a collective call is more likely a victim than the cause.
  const auto order = [](const StackGroup& group) {
    const auto call = std::find_if(group.frames.begin(), group.frames.end(), is_mpi_call);
    const auto name = call == group.frames.end() ? "" : lower_case(call->function);
    const int innocence = name.empty() ? 0
                          : contains(name, "all") || contains(name, "barrier") || contains(name, "cast") ||
                                  contains(name, "reduce") || contains(name, "finalize")
                              ? 2
                              : 1;
    return std::tuple(!group.is_main, !group.is_busy && group.ranks.empty(), group.process_count, innocence,
                      group.ranks.empty() ? 0 : group.ranks.front());
  };
  std::stable_sort(merged.groups.begin(), merged.groups.end(), [&](auto& a, auto& b) { return order(a) < order(b); });
  return merged;
}

void add_absent_nodes(const JobState& state, std::vector<ProcessStacks>& sample) {
  std::set<std::string> answered;
  std::vector<IdSet::Range> ranges;
  for (const auto& process : sample) {
    answered.insert(process.node);
    if (process.rank && *process.rank <= IdSet::kMaxId) ranges.push_back({*process.rank, *process.rank});
    for (const auto& twins : process.twins) {
      answered.insert(twins.node);
      ranges.insert(ranges.end(), twins.ranks.ranges().begin(), twins.ranks.ranges().end());
    }
  }
  const auto present = IdSet::of_ranges(std::move(ranges));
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
    auto& absent = sample.emplace_back(ProcessStacks{.node = node.name, .problem = problem});
    if (ranks.empty()) continue;
    absent.rank = ranks.front();
    absent.twins = {{node.name, std::vector<ProcessId>(ranks.size() - 1), ranks}};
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
  for (auto& remark : stacks.remarks()) lines.push_back(std::move(remark));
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
