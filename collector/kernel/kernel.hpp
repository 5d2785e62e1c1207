// The one way to /proc and /sys. Tests replace it with files in memory.
#pragma once

#include <linux/perf_event.h>
#include <sys/statvfs.h>

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/model/process.hpp"
#include "common/system/files.hpp"

namespace jobtop {

// Holds a file open between reads, which more than halves their cost. An open file of a process also never comes to
// mean another process with the same PID.
struct KeptFile {
  Descriptor descriptor;
  std::shared_ptr<const int> ticket;
};

struct NumberedEntry {
  Pid number = 0;
  // Changes when the number is reused.
  std::uint64_t inode = 0;
};

struct FileFacts {
  // Its device and inode.
  std::pair<std::uint64_t, std::uint64_t> id;
  Bytes size = 0;
  Bytes block_bytes = 0;
  // Since it was last written, by its file system's clock.
  Seconds age = 0;
};

// Every read gives nothing if the file is gone, denied or unsupported.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  // The text is valid until the next read.
  virtual std::optional<std::string_view> read(const std::string& path, KeptFile* kept);
  std::optional<std::string_view> read(const std::string& path) { return read(path, nullptr); }
  // Sorted.
  virtual std::vector<NumberedEntry> list_numbers(const std::string& directory);
  virtual std::vector<std::string> list_directories(const std::string& directory);
  virtual std::optional<uid_t> owner(const std::string& path);
  virtual std::optional<CpuSet> affinity(Pid tid);
  // Of all threads, living and dead, in one cheap call.
  virtual std::optional<std::uint64_t> cpu_nanoseconds(Pid pid);
  // Since boot, which is what start times count from.
  virtual Seconds now();
  virtual Pid own_pid();
  virtual uid_t own_uid();
  // perf_event_open for a thread. Invalid, with errno set, if it is refused.
  virtual Descriptor open_perf_event(const perf_event_attr& wanted, Pid tid);

  // These may block for as long as another process or a file server likes: call them only from an BlockingCalls thread.
  virtual std::optional<std::string> read_slowly(const std::string& path, Bytes limit) const;
  virtual std::string link_target(const std::string& path) const;

  // Fewer bytes, or none, where the memory ends or may not be read.
  virtual std::string read_memory(Pid tid, std::uint64_t address, std::size_t bytes) const;
  // For reading at any place. Invalid if it cannot be opened.
  virtual Descriptor open_file(const std::string& path) const;
  virtual std::optional<struct statvfs> file_system_of(const std::string& path) const;
  // Nothing unless it is a regular file.
  virtual std::optional<FileFacts> facts_of(const std::string& path) const;
  // The same files, with a buffer of its own.
  virtual std::shared_ptr<Kernel> for_another_thread() { return std::make_shared<Kernel>(); }

  // The first line of a file, as a number.
  std::optional<std::uint64_t> read_number(const std::string& path);

 private:
  std::string buffer_;
  std::shared_ptr<const int> tickets_ = std::make_shared<const int>();
};

std::string process_path(Pid pid, std::string_view file);
std::string thread_path(Pid pid, Pid tid, std::string_view file);
double ticks_per_second();
Bytes page_bytes();

// False with errno set if the kernel refuses.
bool set_affinity(Pid tid, const CpuSet& cpus);
// Makes this process the kernel's first choice when memory runs out.
void volunteer_for_oom_kill();

}  // namespace jobtop
