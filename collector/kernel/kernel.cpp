#include "collector/kernel/kernel.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <ctime>
#include <filesystem>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// Each open file pins about 5 KB of kernel memory, which the job pays for.
long most_kept_files() {
  static const long most = std::min(768L, sysconf(_SC_OPEN_MAX) / 4);
  return most;
}

// Linux cannot be built for more than 8,192 CPUs.
using MaskWord = unsigned long;
constexpr std::size_t kMaskWordBits = sizeof(MaskWord) * CHAR_BIT;
using MaskWords = std::array<MaskWord, 8192 / kMaskWordBits>;

template <class Visit>
void for_each_entry(const std::string& directory, Visit visit) {
  const auto close_listing = [](DIR* listing) { closedir(listing); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(opendir(directory.c_str()), close_listing);
  if (!listing) return;
  while (const auto* entry = readdir(listing.get())) visit(*entry);
}

}  // namespace

std::optional<std::string_view> Kernel::read(const std::string& path, KeptFile* kept) {
  Descriptor opened;
  if (kept == nullptr || !kept->descriptor) opened.reset(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const int descriptor = opened ? opened.get() : kept != nullptr ? kept->descriptor.get() : -1;
  if (descriptor < 0) return std::nullopt;

  // The kernel fills a buffer with whole records, so a read that leaves most of a page unused was the last.
  constexpr std::size_t kPiece = 8192;
  constexpr std::size_t kSurelyLast = 2048;
  std::size_t size = 0;
  for (;;) {
    if (buffer_.size() < size + kPiece) buffer_.resize(size + kPiece);
    const auto count = pread(descriptor, &buffer_[size], buffer_.size() - size, static_cast<off_t>(size));
    if (count < 0) return std::nullopt;
    size += static_cast<std::size_t>(count);
    if (count == 0 || size < kSurelyLast) break;
  }
  if (opened && kept != nullptr && tickets_.use_count() <= most_kept_files()) *kept = {std::move(opened), tickets_};
  return std::string_view(buffer_.data(), size);
}

std::vector<NumberedEntry> Kernel::list_numbers(const std::string& directory) {
  std::vector<NumberedEntry> entries;
  for_each_entry(directory, [&](const dirent& entry) {
    if (const auto number = parse_number<Pid>(entry.d_name)) entries.push_back({*number, entry.d_ino});
  });
  std::sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) { return a.number < b.number; });
  return entries;
}

std::vector<std::string> Kernel::list_directories(const std::string& directory) {
  std::vector<std::string> names;
  for_each_entry(directory, [&](const dirent& entry) {
    if ((entry.d_type == DT_DIR || entry.d_type == DT_LNK) && entry.d_name[0] != '.') names.emplace_back(entry.d_name);
  });
  std::sort(names.begin(), names.end());
  return names;
}

std::optional<uid_t> Kernel::owner(const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return std::nullopt;
  return facts.st_uid;
}

std::optional<CpuSet> Kernel::affinity(Pid tid) {
  MaskWords mask;
  // Unlike glibc's wrapper, the system call says how much of the mask it filled.
  const auto filled = syscall(SYS_sched_getaffinity, tid, sizeof mask, mask.data());
  if (filled <= 0) return std::nullopt;
  CpuSet cpus;
  for (std::size_t index = 0; index < static_cast<std::size_t>(filled) / sizeof(MaskWord); ++index) {
    auto cpu = static_cast<IdSet::Id>(index * kMaskWordBits);
    for (auto word = mask[index]; word != 0;) {
      const auto gap = static_cast<IdSet::Id>(std::countr_zero(word));
      const auto run = static_cast<IdSet::Id>(std::countr_one(word >> gap));
      cpus.insert(IdSet::Range{cpu + gap, cpu + gap + run - 1});
      cpu += gap + run;
      word = gap + run < kMaskWordBits ? word >> (gap + run) : 0;
    }
  }
  return cpus;
}

std::optional<std::uint64_t> Kernel::cpu_nanoseconds(Pid pid) {
  // The id that clock_getcpuclockid would give, without its extra system call.
  const auto clock = static_cast<clockid_t>((~static_cast<unsigned>(pid) << 3U) | 2U);
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<std::uint64_t>(time.tv_nsec);
}

Seconds Kernel::now() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<Seconds>(time.tv_sec) + static_cast<Seconds>(time.tv_nsec) / 1e9;
}

Pid Kernel::own_pid() { return getpid(); }
uid_t Kernel::own_uid() { return geteuid(); }

std::optional<std::string> Kernel::read_slowly(const std::string& path, Bytes limit) const {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string content;
  while (content.size() < limit) {
    const auto piece = read_some(file.get());
    if (!piece) break;
    content += *piece;
  }
  if (content.size() > limit) content.resize(static_cast<std::size_t>(limit));
  return content;
}

Descriptor Kernel::open_perf_event(const perf_event_attr& wanted, Pid tid) {
  return Descriptor(static_cast<int>(syscall(SYS_perf_event_open, &wanted, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

std::string Kernel::read_memory(Pid tid, std::uint64_t address, std::size_t bytes) const {
  std::string content(bytes, '\0');
  const auto count =
      pread(open_file(process_path(tid, "mem")).get(), content.data(), bytes, static_cast<off_t>(address));
  content.resize(count > 0 ? static_cast<std::size_t>(count) : 0);
  return content;
}

Descriptor Kernel::open_file(const std::string& path) const {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::optional<struct statvfs> Kernel::file_system_of(const std::string& path) const {
  struct statvfs facts {};
  return statvfs(path.c_str(), &facts) == 0 ? std::optional(facts) : std::nullopt;
}

std::optional<FileFacts> Kernel::facts_of(const std::string& path) const {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return std::nullopt;
  return FileFacts{
      {facts.st_dev, facts.st_ino},
      static_cast<Bytes>(facts.st_size),
      static_cast<Bytes>(facts.st_blksize),
      wall_now() - static_cast<Seconds>(facts.st_mtim.tv_sec) - static_cast<Seconds>(facts.st_mtim.tv_nsec) / 1e9};
}

std::string Kernel::link_target(const std::string& path) const {
  std::error_code ignored;
  return std::filesystem::read_symlink(path, ignored);
}

std::optional<std::uint64_t> Kernel::read_number(const std::string& path) {
  const auto text = read(path);
  return text ? parse_number<std::uint64_t>(trim(*text)) : std::nullopt;
}

std::string process_path(Pid pid, std::string_view file) { return fmt::format("/proc/{}/{}", pid, file); }

std::string thread_path(Pid pid, Pid tid, std::string_view file) {
  return fmt::format("/proc/{}/task/{}/{}", pid, tid, file);
}

double ticks_per_second() {
  static const auto ticks = static_cast<double>(sysconf(_SC_CLK_TCK));
  return ticks;
}

Bytes page_bytes() {
  static const auto bytes = static_cast<Bytes>(sysconf(_SC_PAGESIZE));
  return bytes;
}

bool set_affinity(Pid tid, const CpuSet& cpus) {
  MaskWords mask{};
  for (const auto cpu : (cpus & CpuSet::span(0, mask.size() * kMaskWordBits - 1)).ids()) {
    mask[cpu / kMaskWordBits] |= MaskWord{1} << (cpu % kMaskWordBits);
  }
  return syscall(SYS_sched_setaffinity, tid, sizeof mask, mask.data()) == 0;
}

void volunteer_for_oom_kill() {
  const Descriptor file(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  write_all(file.get(), "1000");
}

}  // namespace jobtop
