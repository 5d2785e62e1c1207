#include "common/system/debug_log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <ctime>

#include "common/base/error.hpp"
#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"

namespace jobtop {
namespace {

Descriptor log_file;
pid_t log_owner = 0;

}  // namespace

void open_debug_log(const std::string& path) {
  // A pipe that nobody reads must not hold us up.
  log_file.reset(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0600));
  if (!log_file) throw UsageError(fmt::format("cannot write the log {} ({}); check its folder", path, last_error()));
  log_owner = getpid();
}

void debug_log(std::string_view topic, std::string_view text) {
  if (!log_file || getpid() != log_owner) return;
  const auto now = wall_now();
  const auto seconds = static_cast<std::time_t>(now);
  std::tm parts{};
  std::array<char, 32> date{};
  std::strftime(date.data(), date.size(), "%FT%T", gmtime_r(&seconds, &parts));
  const auto time = fmt::format("{}.{:03.0f}Z", date.data(), std::floor(std::fmod(now, 1) * 1000));
  std::string lines;
  for (const auto line : words(text, "\r\n")) lines += fmt::format("{} {}: {}\n", time, topic, printable(line));
  write_some(log_file.get(), lines);
}

}  // namespace jobtop
