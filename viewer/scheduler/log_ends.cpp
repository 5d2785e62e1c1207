#include "viewer/scheduler/log_ends.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// When it was last written, its head and its tail.
constexpr std::size_t kPartsOfLog = 3;

// In the child. Writes the parts of each log, with a NUL after each; or the folder that is missing.
int print_log_ends(const std::vector<std::string>& paths) {
  constexpr off_t kHeadBytes = 32 * kKiB;
  constexpr off_t kTailBytes = 64 * kKiB;
  for (const auto& path : file_exists(paths.back()) ? std::vector<std::string>() : paths) {
    const auto folder = std::filesystem::path(path).parent_path();
    if (file_exists(folder)) continue;
    write_all(STDOUT_FILENO, folder.native());
    return 1;
  }
  for (const auto& path : paths) {
    // Merely opening a FIFO would wake a writer that waits for its reader.
    struct stat facts {};
    const bool is_regular = stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode);
    const Descriptor file(is_regular ? open(path.c_str(), O_RDONLY | O_NONBLOCK) : -1);
    if (!file && &path == &paths.back()) return 2;
    write_all(STDOUT_FILENO, (file ? std::to_string(facts.st_mtime) : "") + '\0');
    const auto size = std::max<off_t>(0, lseek(file.get(), 0, SEEK_END));
    const bool is_long = size > kHeadBytes + kTailBytes;
    for (const auto& [start, length] : {std::pair<off_t, off_t>(0, is_long ? kHeadBytes : 0),
                                        {is_long ? size - kTailBytes : 0, is_long ? kTailBytes : size}}) {
      std::string text(static_cast<std::size_t>(length), ' ');
      text.resize(static_cast<std::size_t>(std::max<ssize_t>(0, pread(file.get(), text.data(), text.size(), start))));
      std::replace(text.begin(), text.end(), '\0', ' ');
      write_all(STDOUT_FILENO, text + '\0');
    }
  }
  return 0;
}

}  // namespace

Subscription read_log(EventLoop& loop, const std::vector<std::string>& paths, std::function<void(LogTail)> on_result) {
  const auto read = [paths](const Command& /*name*/) { return print_log_ends(paths); };
  return run_query(loop, {{"tail", paths.back()}, ChildCleanup::kKill, read}, 5,
                   [paths, on_result = std::move(on_result)](const Captured& answer) {
                     const auto parts = split(answer.output, '\0');
                     if (answer.status != 0 || parts.size() != kPartsOfLog * paths.size() + 1) {
                       return on_result({answer.status == 1 ? answer.output : ""});
                     }
                     LogTail tail;
                     for (const auto& path : paths) {
                       const auto* part = &parts[kPartsOfLog * tail.logs.size()];
                       tail.logs.push_back({path, std::string(part[1]), std::string(part[2]), parse_real(part[0])});
                     }
                     on_result(std::move(tail));
                   });
}

}  // namespace jobtop
