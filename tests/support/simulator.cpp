#include "tests/support/simulator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/strings.hpp"
#include "common/model/stack_merger.hpp"
#include "common/rules/node_summary.hpp"
#include "common/settings/settings.hpp"
#include "tests/support/nodes.hpp"

namespace jobtop {
namespace {

// Neighbours are in unrelated places, which is the worst case for sets of ranks.
std::vector<Frame> stack_of(Rank rank) {
  const auto draw = stable_hash(std::to_string(rank)) >> 8U;
  std::vector<Frame> frames{
      {"_start", "wave"}, {"main", "wave", 1, "wave.cpp", 90}, {"advance", "wave", 2, "wave.cpp", 60}};
  if (draw % 10 > 0) {
    frames.push_back({fmt::format("kernel_{}", draw % 4), "wave", draw % 97, "wave.cpp", 20 + draw % 7});
  } else {
    frames.insert(frames.end(), {{"PMPI_Allreduce", "libmpi.so.40"},
                                 {fmt::format("opal_progress_{}", draw % 5), "libopen-pal.so.40"}});
  }
  return frames;
}

}  // namespace

std::string label_as_srun(std::uint32_t task, std::string_view text) {
  constexpr std::size_t kPiece = 1024;
  std::string labelled;
  for (; !text.empty(); text.remove_prefix(std::min(kPiece, text.size()))) {
    const auto piece = text.substr(0, kPiece);
    labelled += fmt::format("{:4}: {}{}", task, piece, piece.ends_with('\n') ? "" : "\n");
  }
  return labelled;
}

Simulator::Simulator(std::uint32_t nodes, std::uint32_t ranks_on_node)
    : nodes_(nodes), ranks_on_node_(ranks_on_node), limits_(default_settings().thresholds) {}

NodeState Simulator::sample_of(std::uint32_t pattern, Seconds interval) const {
  const std::uint32_t threads = ranks_on_node_ >= 16 ? 2 : 1;
  auto node = make_node(threads, ranks_on_node_ / threads, threads);
  node.time = time_;
  node.interval = interval;
  node.memory.limit_bytes = ranks_on_node_ * kGiB;
  node.memory.node_total_bytes = 256 * kGiB;
  node.collector_cpu_percent = 0.1F;
  node.collector_rss_bytes = 3 * kMiB;
  const auto piled = pattern == 1 ? std::min(ranks_on_node_, 4U) : 0;
  // It starts afresh every ten minutes, so that it can run for ever.
  const auto leaked = pattern == 2 ? static_cast<Bytes>(std::fmod(time_, 600) * ranks_on_node_ * 0.5 * kMiB) : 0;
  for (std::uint32_t local = 0; local < ranks_on_node_; ++local) {
    const auto mask = CpuSet::span(local * threads, local * threads + threads - 1).to_string();
    const auto share = 100.0F / static_cast<float>(std::max(piled, 1U));
    auto& rank = add_rank(node, pattern * ranks_on_node_ + local,
                          {local < piled ? ThreadPlan{"0", share, 100 - share} : ThreadPlan{mask, 99, 0}});
    rank.anonymous_bytes = rank.rss_bytes = rank.peak_rss_bytes = 400 * kMiB + (local == 0 ? leaked : 0);
    rank.write_bytes_per_second = 2000;
    rank.mpi_library = MpiLibrary::kOpenMpi;
    set_mpi_share(rank, local < piled ? 2 : static_cast<Percent>(8 + local % 5));
    if (local < piled) set_variables(rank, {{"OMP_PROC_BIND", "true"}});
  }
  set_memory(node, Bytes{ranks_on_node_} * 400 * kMiB + leaked);
  spread_load(node);
  return node;
}

void Simulator::advance(Seconds interval) {
  time_ += interval;
  ++sequence_;
  for (std::uint32_t index = 0; index < std::min<std::size_t>(nodes_, patterns_.size()); ++index) {
    auto& pattern = patterns_.at(index);
    pattern.detailed =
        pattern.rules.check(sample_of(index, interval), "", limits_, {600, 13800, nodes_, SchedulerKind::kSlurm});
    pattern.abridged = abridge(pattern.detailed);
  }
}

std::string Simulator::frames_of(std::uint32_t node, const Configure& configuration) const {
  const auto name = fmt::format("n{}", node + 1);
  const auto& wanted = configuration.detailed_nodes;
  const auto& pattern = patterns_.at(node < patterns_.size() ? node : 0);
  auto report = configuration.detailed || std::find(wanted.begin(), wanted.end(), name) != wanted.end()
                    ? pattern.detailed
                    : pattern.abridged;
  if (node >= patterns_.size()) {
    const auto first = node * ranks_on_node_;
    for (auto& process : report.state.processes) process.rank = process.rank.value_or(0) + first;
    for (auto& group : report.summary.groups) {
      group.ranks = group.busy = RankSet::span(first, first + ranks_on_node_ - 1);
    }
  }
  return label_as_srun(node, frame_of({name, Sample{sequence_ - 1, std::move(report)}}));
}

std::string Simulator::frames_of(std::uint32_t node, const StacksRequest& request) {
  // Real nodes merge side by side, so here only a few do, and the rest copy them.
  const auto model = node % 16;
  const auto [held, is_new] = stacks_.try_emplace({request.id, model});
  StackMerger merger(request.folds);
  for (Rank local = 0; local < ranks_on_node_ && is_new; ++local) {
    const auto pid = static_cast<Pid>(100 + local);
    ProcessStacks process{"", {pid, 123'456}, "wave", local, {{pid, stack_of(model * ranks_on_node_ + local)}}};
    request.merges ? merger.add(std::move(process)) : held->second.push_back(std::move(process));
  }
  if (request.merges && is_new) held->second = std::move(merger.merged());
  StacksReply reply{request.id, held->second};
  const auto first = node * ranks_on_node_;
  for (auto& process : reply.processes) {
    process.rank = process.rank.value_or(0) + first;
    for (auto& twins : process.twins) {
      for (const auto local : std::exchange(twins.ranks, {}).ids()) twins.ranks.insert(first + local);
    }
  }
  return label_as_srun(node, frame_of({fmt::format("n{}", node + 1), std::move(reply)}));
}

std::string Simulator::frames_of(std::uint32_t node, const ProfileRequest& request) const {
  ProfileBuilder builder;
  for (Rank rank = node * ranks_on_node_; rank < (node + 1) * ranks_on_node_; ++rank) {
    if (!request.ranks.empty() && !request.ranks.contains(rank)) continue;
    const auto process = builder.add_process({"", static_cast<Pid>(100 + rank % ranks_on_node_), "wave", rank, 10});
    for (Rank moment = 0; moment < 20; ++moment) {
      builder.add_samples(process, simplify_stack(stack_of(rank + moment)), 25);
    }
  }
  return label_as_srun(node, frame_of({fmt::format("n{}", node + 1), ProfileReply{request.id, builder.profile()}}));
}

std::vector<std::string> Simulator::node_names() const {
  std::vector<std::string> names;
  for (std::uint32_t node = 1; node <= nodes_; ++node) names.push_back(fmt::format("n{}", node));
  return names;
}

Tracker Simulator::make_tracker() const {
  return {{.id = "4211", .name = "wave", .elapsed = 600, .time_limit = 4 * 3600, .scheduler = SchedulerKind::kSlurm},
          node_names(),
          2,
          limits_};
}

void Simulator::feed(Tracker& tracker, const Configure& configuration) {
  advance(configuration.interval);
  FrameReader reader(true, {[&](Message&& message) {
                       tracker.receive(parse_number<std::size_t>(message.node.substr(1)).value_or(1) - 1,
                                       std::move(message.body), time_);
                     }});
  for (std::uint32_t node = 0; node < nodes_; ++node) reader.feed(frames_of(node, configuration));
  tracker.advance(time_, 1'700'000'000 + time_);
}

}  // namespace jobtop
