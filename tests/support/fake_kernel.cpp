#include "tests/support/fake_kernel.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {

FakeKernel::FakeKernel(const std::string& online_cpus) {
  for (const auto id : CpuSet::parse(online_cpus).value_or(CpuSet()).ids()) {
    files["/proc/stat"] += fmt::format("cpu{} 0 0 0 0 0 0 0 0\n", id);
  }
  files["/proc/meminfo"] = "MemTotal: 16777216 kB\nMemAvailable: 12582912 kB\n";
  files[process_path(kOwnPid, "mountinfo")] = "30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n";
}

void FakeKernel::put(Pid pid, const FakeProcess& process) {
  remove(pid);
  processes_[pid] = process;
  auto environment = process.environment + ' ';
  std::replace(environment.begin(), environment.end(), ' ', '\0');
  files[process_path(pid, "environ")] = environment;
  files[process_path(pid, "cmdline")] = process.command;
  files[process_path(pid, "cgroup")] = process.cgroup;
  const auto memory = fmt::format("VmHWM:\t 4096 kB\nVmRSS:\t {} kB\nRssAnon:\t 1024 kB\n", process.rss / kKiB);

  Pid tid = pid;
  for (const auto& thread : process.threads) {
    const auto stat = fmt::format(
        "{} ({}) {} {} 0 0 0 0 0 0 0 0 0 0 0 {} 0 20 0 {} 0 {} 0 {} 0 0 {} 0 0 0 0 0 0 0 0 0 0 17 0\n", tid,
        process.name, tid == pid ? process.state : 'R', process.ppid, process.children_ticks, process.threads.size(),
        process.start_ticks, process.rss / (4 * kKiB), std::hash<std::string>()(process.command) % 100'000);
    if (tid == pid) files[process_path(pid, "stat")] = stat;
    files[thread_path(pid, tid, "stat")] = stat;
    files[thread_path(pid, tid, "status")] = tid == pid && process.state == 'Z' ? "" : memory;
    files[thread_path(pid, tid, "schedstat")] =
        fmt::format("{:.0f} {:.0f} 5\n", thread.run_seconds * 1e9, thread.wait_seconds * 1e9);
    ++tid;
  }
}

void FakeKernel::remove(Pid pid) {
  processes_.erase(pid);
  std::erase_if(files, [&](const auto& file) {
    return file.first.starts_with(process_path(pid, "")) && !file.first.ends_with("mountinfo");
  });
}

std::optional<std::string_view> FakeKernel::read(const std::string& path, KeptFile* /*kept*/) {
  ++reads[path];
  auto file = files.find(path);
  // As in /proc, a thread's id leads to its process's files too.
  for (const auto& [pid, process] : processes_) {
    if (file == files.end() && process.threads.size() > 1 && path == process_path(pid + 1, "cgroup")) {
      file = files.find(process_path(pid, "cgroup"));
    }
  }
  return file == files.end() ? std::nullopt : std::optional<std::string_view>(file->second);
}

std::vector<std::string> FakeKernel::list_directories(const std::string& directory) {
  const auto prefix = directory.ends_with('/') ? directory : directory + '/';
  std::vector<std::string> names;
  for (auto file = files.lower_bound(prefix); file != files.end() && file->first.starts_with(prefix); ++file) {
    const auto name = file->first.substr(prefix.size(), file->first.find('/', prefix.size()) - prefix.size());
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  return names;
}

std::vector<NumberedEntry> FakeKernel::list_numbers(const std::string& directory) {
  std::vector<NumberedEntry> entries;
  for (const auto& name : list_directories(directory)) {
    if (const auto number = parse_number<Pid>(name)) entries.push_back({*number, 1});
  }
  std::sort(entries.begin(), entries.end(), [](auto a, auto b) { return a.number < b.number; });
  return entries;
}

std::optional<uid_t> FakeKernel::owner(const std::string& path) {
  for (const auto& [pid, process] : processes_) {
    if (path == process_path(pid, "")) return process.uid;
  }
  return std::nullopt;
}

std::optional<CpuSet> FakeKernel::affinity(Pid tid) {
  for (const auto& [pid, process] : processes_) {
    if (tid >= pid && tid < pid + std::ssize(process.threads)) {
      return CpuSet::parse(process.threads[static_cast<std::size_t>(tid - pid)].mask);
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> FakeKernel::cpu_nanoseconds(Pid pid) {
  if (!processes_.contains(pid)) return std::nullopt;
  double total = 0;
  for (const auto& thread : processes_[pid].threads) total += thread.run_seconds;
  return static_cast<std::uint64_t>(total * 1e9);
}

std::optional<std::string> FakeKernel::read_slowly(const std::string& path, Bytes /*limit*/) const {
  while (path.starts_with(process_path(blocking_pid, ""))) usleep(1000);
  const auto file = files.find(path);
  return file == files.end() ? std::nullopt : std::optional(file->second);
}

std::string FakeKernel::link_target(const std::string& path) const { return read_slowly(path, 0).value_or(""); }

Descriptor FakeKernel::open_perf_event(const perf_event_attr& wanted, Pid tid) {
  perf_periods[tid] = wanted.sample_period;
  return Descriptor(open("/dev/zero", O_RDWR | O_CLOEXEC));
}

std::string FakeKernel::read_memory(Pid /*tid*/, std::uint64_t address, std::size_t bytes) const {
  const auto piece = memory.find(address);
  return piece == memory.end() ? "" : piece->second.substr(0, bytes);
}

}  // namespace jobtop
