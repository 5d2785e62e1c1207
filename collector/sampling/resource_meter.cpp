#include "collector/sampling/resource_meter.hpp"

#include <fmt/format.h>
#include <sys/statvfs.h>
#include <algorithm>

#include "collector/kernel/mounts.hpp"
#include "collector/waits/open_files.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

bool is_much_used(const Resource& resource) { return resource.limit > 0 && resource.used >= resource.limit / 2; }

// A leak opens the same file again and again, or many of one kind.
std::string commonest_open_file(Kernel& kernel, Pid pid, const std::vector<NumberedEntry>& descriptors) {
  constexpr std::size_t kLookedAt = 16;
  std::map<std::string, std::size_t> counts;
  for (auto index = saturating_sub(descriptors.size(), kLookedAt); index < descriptors.size(); ++index) {
    const auto target = kernel.link_target(process_path(pid, fmt::format("fd/{}", descriptors[index].number)));
    if (!target.starts_with('/')) {
      ++counts[target.substr(0, target.find(':')) + "s"];
    } else {
      ++counts[target];
      ++counts["files in " + target.substr(0, target.rfind('/') + 1)];
    }
  }
  // Paths come before their folder.
  const auto most =
      std::find_if(counts.begin(), counts.end(), [](auto& entry) { return entry.second > kLookedAt / 2; });
  return most == counts.end() ? "" : most->first;
}

std::optional<Resource> count_open_files(Kernel& kernel, Pid pid, Seconds now) {
  const auto limit = parse_limit(kernel.read(process_path(pid, "limits")).value_or(""), "Max open files");
  // The size of its table is an upper bound, and far cheaper to read.
  const auto room = keyed_number(kernel.read(process_path(pid, "status")).value_or(""), "FDSize");
  if (!limit || room < limit->soft / 2) return std::nullopt;
  const auto descriptors = kernel.list_numbers(process_path(pid, "fd"));
  Resource files{ResourceKind::kOpenFiles, descriptors.size(), limit->soft, limit->hard, pid};
  if (!is_much_used(files)) return std::nullopt;
  files.detail = commonest_open_file(kernel, pid, descriptors);
  files.time = now;
  return files;
}

// The process with most threads and children, and which of them they are.
void blame_for_tasks(const NodeState& node, Resource& resource) {
  std::map<std::pair<Pid, TaskKind>, std::uint64_t> counts;
  for (const auto& process : node.processes) {
    ++counts[{process.ppid, process.state == 'Z' ? TaskKind::kZombies : TaskKind::kProcesses}];
    counts[{process.id.pid, TaskKind::kThreads}] += saturating_sub(process.thread_count, 1);
  }
  const auto most =
      std::max_element(counts.begin(), counts.end(), [](auto& a, auto& b) { return a.second < b.second; });
  if (most != counts.end() && most->second >= resource.used / 4) std::tie(resource.pid, resource.tasks) = most->first;
}

struct Writer {
  Pid pid = 0;
  float bytes_per_second = 0;
  float calls_per_second = 0;
};

// Can block. Files that are open only briefly are mostly in its folder.
std::vector<Resource> read_file_systems(Kernel& kernel, const std::vector<Writer>& writers) {
  constexpr std::size_t kMostDescriptors = 64;
  std::map<std::string, std::array<Resource, 2>> by_mount;
  for (const auto& writer : writers) {
    const auto mounts = parse_mounts(kernel.read_slowly(process_path(writer.pid, "mountinfo"), kMiB).value_or(""));
    auto files = read_descriptors(kernel, writer.pid, kMostDescriptors);
    std::reverse(files.begin(), files.end());
    std::erase_if(files, [&](auto& file) { return !is_open_for_writing(kernel, writer.pid, file.first); });
    files.emplace_back(-1, kernel.link_target(process_path(writer.pid, "cwd")));
    std::vector<std::string> counted_mounts;
    for (const auto& [number, path] : files) {
      const auto mount = mount_of(mounts, path);
      if (mount.point.empty() || is_one_of(mount.type, {"proc", "sysfs", "devtmpfs", "devpts"}) ||
          std::count(counted_mounts.begin(), counted_mounts.end(), mount.point) > 0) {
        continue;
      }
      counted_mounts.push_back(mount.point);
      const auto link = process_path(writer.pid, number < 0 ? "cwd" : fmt::format("fd/{}", number));
      if (!by_mount.contains(mount.point)) {
        const auto found = kernel.file_system_of(link);
        if (!found || (found->f_flag & ST_RDONLY) != 0) continue;
        const auto& facts = *found;
        // What is reserved for root is not to be had.
        const auto blocks = facts.f_blocks - facts.f_bfree;
        const auto inodes = facts.f_files - facts.f_ffree;
        by_mount[mount.point] = {
            {{ResourceKind::kSpace, blocks * facts.f_frsize, (blocks + facts.f_bavail) * facts.f_frsize, 0, writer.pid,
              mount.point, path, 0.0F, kernel.now()},
             {ResourceKind::kInodes, inodes, inodes + facts.f_favail, 0, writer.pid, mount.point, path, 0.0F,
              kernel.now()}}};
      }
      auto& [space, inodes] = by_mount[mount.point];
      space.own_rate = space.own_rate.value_or(0) + writer.bytes_per_second;
      inodes.own_rate = inodes.own_rate.value_or(0) + writer.calls_per_second;
      // Empty files take no write, so on a node's own disk all new ones are put down to a job that works there.
      if (is_one_of(mount.type, {"tmpfs", "ext4", "xfs", "btrfs", "overlay"})) inodes.own_rate.reset();
    }
  }
  std::vector<Resource> resources;
  for (const auto& entry : by_mount) {
    std::copy_if(entry.second.begin(), entry.second.end(), std::back_inserter(resources), is_much_used);
  }
  return resources;
}

}  // namespace

// "Max open files            1024                 524288               files"
std::optional<SoftAndHard> parse_limit(std::string_view limits, std::string_view name) {
  const auto at = limits.find(name);
  const auto fields = words(at == std::string_view::npos ? "" : limits.substr(at + name.size(), 60));
  const auto soft = fields.size() >= 2 ? parse_number<std::uint64_t>(fields[0]) : std::nullopt;
  if (!soft) return std::nullopt;
  return SoftAndHard{*soft, parse_number<std::uint64_t>(fields[1]).value_or(UINT64_MAX)};
}

// Only a process that runs can open more. Those take turns, until one is seen to have many.
void ResourceMeter::measure_open_files(NodeState& node) {
  constexpr std::size_t kMostInTurn = 4;
  constexpr std::size_t kMostFollowed = 4;
  // Listing a descriptor takes about a microsecond, so this keeps a long list under a thousandth of a core.
  constexpr Seconds kPauseForEach = 1e-3;
  auto before = std::exchange(open_files_, {});
  const Pid last = std::exchange(last_in_turn_, 0);
  std::size_t turns = 0;
  for (const auto& process : node.processes) {
    const auto known = before.find(process.id);
    const bool is_known = known != before.end();
    const bool has_run = process.idle_seconds == 0.0F || node.interval <= 0;
    const bool is_due = is_known
                            ? node.time - known->second.time >= static_cast<double>(known->second.used) * kPauseForEach
                            : process.id.pid > last && turns < kMostInTurn && before.size() < kMostFollowed;
    if (!is_due || !has_run) {
      if (is_known) open_files_.insert(*known);
      continue;
    }
    if (!is_known && ++turns == kMostInTurn) last_in_turn_ = process.id.pid;
    if (auto files = count_open_files(*kernel_, process.id.pid, node.time)) open_files_[process.id] = std::move(*files);
  }
  for (const auto& entry : open_files_) node.resources.push_back(entry.second);
}

void ResourceMeter::measure_tasks(const CgroupMounts& mounts, ProcessTable& table, NodeState& node) {
  const auto add = [&](Resource resource) {
    if (!is_much_used(resource)) return;
    blame_for_tasks(node, resource);
    resource.time = node.time;
    node.resources.push_back(std::move(resource));
  };
  const auto youngest = std::min_element(node.processes.begin(), node.processes.end(), [](auto& a, auto& b) {
    return std::pair(a.state == 'Z', a.age) < std::pair(b.state == 'Z', b.age);
  });
  if (youngest == node.processes.end()) return;
  // ulimit -u counts all of the user's threads on the node, and does not hold for root.
  const auto limits = kernel_->read(process_path(youngest->id.pid, "limits")).value_or("");
  if (const auto limit = parse_limit(limits, "Max processes"); limit && kernel_->own_uid() != 0) {
    std::uint64_t tasks = 0;
    for (const auto& entry : table.processes()) tasks += entry.second.meter.stat().thread_count;
    add({ResourceKind::kUserTasks, tasks, limit->soft, limit->hard});
  }
  const std::string cgroups(kernel_->read(process_path(youngest->id.pid, "cgroup")).value_or(""));
  for (auto group = mounts.locate(cgroups, "pids"); group && !group->path.empty(); group = group->parent()) {
    if (const auto limit = kernel_->read_number(group->file("pids.max"))) {
      add({ResourceKind::kCgroupTasks, kernel_->read_number(group->file("pids.current")).value_or(0), *limit, *limit});
    }
  }
}

// On a parallel file system each question goes to every server, so they get rarer.
void ResourceMeter::measure_file_systems(BlockingCalls& blocking_calls, NodeState& node) {
  constexpr std::size_t kMostWriters = 2;
  constexpr Seconds kLongestPause = 60;
  constexpr Seconds kTimeout = 0.1;
  constexpr Percent kLeastInKernel = 2;
  const auto pause = std::min(kLongestPause, (node.time - first_asked_at_.value_or(node.time)) / 4);
  if (!pending_.valid() && node.time - asked_at_ >= pause) {
    std::vector<Writer> writers;
    for (const auto& process : node.processes) {
      // A write that fails moves nothing, and nor does making an empty file.
      if (process.write_bytes_per_second > 0 || process.system_percent >= kLeastInKernel) {
        writers.push_back(
            {process.id.pid, process.write_bytes_per_second.value_or(0), process.io_calls_per_second.value_or(0)});
      }
    }
    std::stable_sort(writers.begin(), writers.end(),
                     [](auto& a, auto& b) { return a.bytes_per_second > b.bytes_per_second; });
    // The others probably write to the same places.
    for (; writers.size() > kMostWriters; writers.pop_back()) {
      writers.front().bytes_per_second += writers.back().bytes_per_second;
      writers.front().calls_per_second += writers.back().calls_per_second;
    }
    if (!writers.empty()) {
      asked_at_ = node.time;
      first_asked_at_ = first_asked_at_.value_or(node.time);
      pending_ = blocking_calls.run(
          [kernel = kernel_->for_another_thread(), writers] { return read_file_systems(*kernel, writers); }, kTimeout);
    }
  }
  if (is_ready(pending_)) file_systems_ = pending_.get();
  std::erase_if(file_systems_, [&](const Resource& resource) { return node.time - resource.time > 2 * kLongestPause; });
  node.resources.insert(node.resources.end(), file_systems_.begin(), file_systems_.end());
}

void ResourceMeter::measure(const CgroupMounts& mounts, ProcessTable& table, NodeState& node) {
  measure_open_files(node);
  measure_tasks(mounts, table, node);
  measure_file_systems(table.blocking_calls(), node);
}

}  // namespace jobtop
