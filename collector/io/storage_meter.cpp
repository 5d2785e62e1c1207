#include "collector/io/storage_meter.hpp"

#include <unistd.h>

#include "collector/kernel/proc_files.hpp"
#include "collector/waits/open_files.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

constexpr Seconds kStorageTimeout = 0.1;

// Can block.
StorageMeter::Search search_files(Kernel& kernel, const std::vector<Pid>& pids) {
  constexpr std::size_t kMostDescriptors = 64;
  const auto read = [&](const char* file) {
    return kernel.read_slowly(process_path(pids.front(), file), kMiB).value_or("");
  };
  StorageMeter::Search found{pids.front(), parse_mounts(read("mountinfo"))};
  for (const Pid pid : pids) {
    found.paths.push_back(kernel.link_target(process_path(pid, "cwd")));
    for (auto& entry : read_descriptors(kernel, pid, kMostDescriptors)) found.paths.push_back(std::move(entry.second));
  }
  // Not tmpfs, which counts against the job's memory.
  for (const std::string folder : {"/local", "/scratch/local", "/localscratch", "/tmp"}) {
    const bool is_disk = is_one_of(mount_of(found.mounts, folder).type, {"ext4", "xfs", "btrfs", "zfs"});
    // A link could lead to a server, which must not be asked.
    if (is_disk && found.local_scratch.empty() && kernel.link_target(folder).empty() &&
        access(folder.c_str(), W_OK) == 0) {
      found.local_scratch = folder;
    }
  }
  return found;
}

// Can block.
StorageMeter::Reading read_servers(Kernel& kernel, Pid pid, const std::vector<MountedSystem>& mounts) {
  StorageMeter::Reading reading{.time = kernel.now()};
  std::optional<std::string> mountstats;
  for (const auto& mount : mounts) {
    if (mount.type != "lustre" && !mountstats) {
      mountstats = kernel.read_slowly(process_path(pid, "mountstats"), 4 * kMiB).value_or("");
      reading.files_read += mountstats->size() / (4 * kKiB);
    }
    const auto counters = mount.type == "lustre" ? read_lustre_counters(kernel, mount, reading.files_read)
                                                 : parse_nfs_counters(mountstats.value_or(""), mount.point);
    if (counters) reading.by_mount_point[mount.point] = *counters;
  }
  return reading;
}

void set_rates(FileSystemState& state, const ServerCounters& now, const ServerCounters& before, Seconds interval) {
  if (interval <= 0 || now.read < before.read || now.written < before.written || now.requests < before.requests) return;
  const auto rate = [&](std::uint64_t count) { return static_cast<float>(static_cast<double>(count) / interval); };
  state.read_bytes_per_second = rate(now.read - before.read);
  state.write_bytes_per_second = rate(now.written - before.written);
  if (!now.requests) return;
  const auto requests = *now.requests - before.requests.value_or(0);
  state.requests_per_second = rate(requests);
  if (requests == 0 || !now.wait_microseconds) return;
  state.latency_microseconds =
      static_cast<float>(saturating_sub(*now.wait_microseconds, before.wait_microseconds.value_or(0))) /
      static_cast<float>(requests);
}

}  // namespace

void StorageMeter::note_use(std::string_view path, Seconds now) {
  constexpr std::size_t kMostSystems = 8;
  if (!path.starts_with('/') || is_under(path, "/dev") || is_under(path, "/proc") || is_under(path, "/sys") ||
      is_under(path, "/run") || path.starts_with("/memfd:")) {
    return;
  }
  const auto mount = mount_of(found_.mounts, path);
  if (mount.point.empty()) return;
  if (!used_.contains(mount.point) && used_.size() >= kMostSystems) {
    used_.erase(std::min_element(used_.begin(), used_.end(),
                                 [](auto& a, auto& b) { return a.second.seen_at < b.second.seen_at; }));
  }
  used_.try_emplace(mount.point, Used{mount, {mount.point, mount.type}}).first->second.seen_at = now;
}

// Among those that move most data, ever more rarely.
void StorageMeter::search(BlockingCalls& blocking_calls, const NodeState& node) {
  constexpr std::size_t kMostProcesses = 2;
  constexpr Seconds kLongestPause = 60;
  const auto pause = std::min(kLongestPause, 2 * (searched_at_ - first_searched_at_.value_or(searched_at_)));
  if (!pending_search_.valid() && node.time - searched_at_ >= pause && !node.processes.empty()) {
    std::vector<std::tuple<float, bool, Pid>> candidates;
    for (const auto& process : node.processes) {
      candidates.emplace_back(process.io_bytes_per_second(), process.leads_rank, process.id.pid);
    }
    std::sort(candidates.rbegin(), candidates.rend());
    candidates.resize(std::min(candidates.size(), kMostProcesses));
    std::vector<Pid> pids;
    pids.reserve(candidates.size());
    for (const auto& candidate : candidates) pids.push_back(std::get<Pid>(candidate));
    searched_at_ = node.time;
    first_searched_at_ = first_searched_at_.value_or(node.time);
    pending_search_ = blocking_calls.run(
        [kernel = kernel_->for_another_thread(), pids] { return search_files(*kernel, pids); }, kStorageTimeout);
  }
  if (!is_ready(pending_search_)) return;
  if (auto found = pending_search_.get(); !found.mounts.empty()) found_ = std::move(found);
  for (const auto& path : std::exchange(found_.paths, {})) note_use(path, node.time);
}

void StorageMeter::read_counters(BlockingCalls& blocking_calls, const NodeState& node) {
  // Keeps the cost under a thousandth of a core.
  constexpr Seconds kPauseForEachFile = 0.03;
  constexpr Seconds kStaleAfter = 5;
  std::vector<MountedSystem> served;
  for (const auto& [point, used] : used_) {
    if (is_one_of(used.mount.type, {"nfs", "nfs4", "lustre"})) served.push_back(used.mount);
  }
  if (!served.empty() && !pending_reading_.valid() &&
      node.time - asked_at_ >= kPauseForEachFile * static_cast<double>(last_.files_read)) {
    asked_at_ = node.time;
    const Pid pid = node.find(found_.pid) != nullptr ? found_.pid : kernel_->own_pid();
    pending_reading_ = blocking_calls.run(
        [kernel = kernel_->for_another_thread(), pid, served] { return read_servers(*kernel, pid, served); },
        kStorageTimeout);
  }
  const bool has_news = is_ready(pending_reading_);
  if (!has_news && (!pending_reading_.valid() || node.time - asked_at_ < kStaleAfter)) return;
  const auto before = std::exchange(last_, has_news ? pending_reading_.get() : Reading());
  for (auto& [point, used] : used_) {
    used.state = {point, used.mount.type};
    if (last_.by_mount_point.contains(point)) used.state.lost_targets = last_.by_mount_point.at(point).lost_targets;
    if (last_.by_mount_point.contains(point) && before.by_mount_point.contains(point)) {
      set_rates(used.state, last_.by_mount_point.at(point), before.by_mount_point.at(point), last_.time - before.time);
    }
  }
}

void StorageMeter::measure(BlockingCalls& blocking_calls, NodeState& node) {
  constexpr Seconds kForgetAfter = 600;
  search(blocking_calls, node);
  // A finding may name these, and must not take them for part of a mount further up.
  for (const auto& process : node.processes) {
    if (process.inspection) note_use(process.inspection->io_file, node.time);
    if (process.blocker && process.blocker->kind == BlockerKind::kFile) note_use(process.blocker->object, node.time);
  }
  std::erase_if(used_, [&](const auto& entry) { return node.time - entry.second.seen_at > kForgetAfter; });
  read_counters(blocking_calls, node);
  for (const auto& [point, used] : used_) node.file_systems.push_back(used.state);
  node.local_scratch = found_.local_scratch;
}

}  // namespace jobtop
