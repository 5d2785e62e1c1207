#include "collector/waits/poll_watch.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "collector/activity/code_map.hpp"
#include "collector/activity/symbols.hpp"
#include "collector/kernel/proc_files.hpp"
#include "collector/waits/blocked_calls.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

struct WatchedFunction {
  // The first that the library has: before glibc 2.33 stat was __xstat.
  std::array<std::string_view, 2> names;
  std::array<unsigned, 2> arguments;
};
// A CPU has four breakpoints.
constexpr std::array<WatchedFunction, 4> kWatchedFunctions{
    {{{"stat", "__xstat"}, {0, 1}}, {{"connect"}, {1}}, {{"access"}, {0}}, {{"open"}, {0}}}};

// Shells look for programs, and libraries for their settings.
bool is_of_the_system(std::string_view path) {
  const auto folders = {"/usr/", "/bin/", "/sbin/", "/lib", "/etc/", "/proc/", "/sys/", "/dev/null", "/dev/tty"};
  return path == "." || contains(path, "/bin/") ||
         std::any_of(folders.begin(), folders.end(), [&](auto* folder) { return path.starts_with(folder); });
}

// By the time it is read, a name on the heap may have been freed, and something else be in its place.
bool looks_like_path(std::string_view text) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || contains("._/+=@%,:~-", std::string(1, static_cast<char>(byte)));
  };
  return text.find_first_of("./") != std::string_view::npos && !parse_real(text) &&
         std::all_of(text.begin(), text.end(), is_plain);
}

// Python passes a copy, which it frees at once. On its stack, the pointer to that is followed by a descriptor, the
// length, and the original: a str, whose characters follow a header of 40 or 48 bytes.
std::string python_original_of(const Kernel& kernel, Pid tid, const std::string& stack, std::uint64_t copy) {
  constexpr std::uint64_t kMostLength = 500;
  std::array<std::uint64_t, 4> path{};
  for (std::size_t at = 0; at + sizeof path <= stack.size(); at += sizeof copy) {
    std::memcpy(path.data(), &stack[at], sizeof path);
    if (path[0] != copy || path[2] > kMostLength) continue;
    for (const unsigned header : {48U, 40U}) {
      auto text = read_path_of(kernel, tid, path[3] + header);
      if (!text.empty() && text.size() == path[2]) return text;
    }
  }
  return "";
}

std::string path_at_entry(const Kernel& kernel, Pid tid, const Snapshot& snapshot, std::uint64_t pointer) {
  const auto offset = pointer - snapshot.registers.values[kStackPointer].value_or(0);
  if (offset < snapshot.stack.size()) return &snapshot.stack[offset];
  auto text = python_original_of(kernel, tid, snapshot.stack, pointer);
  if (text.empty()) text = read_path_of(kernel, tid, pointer);
  return looks_like_path(text) ? text : "";
}

}  // namespace

PollWatch::PollWatch(Kernel& kernel, Pid pid, Pid tid) : tid_(tid) {
  const auto mappings = read_mappings(kernel, pid);
  const auto libc = std::find_if(mappings.begin(), mappings.end(), [](const Mapping& mapping) {
    const auto name = base_name(mapping.path);
    return mapping.is_executable && (name.starts_with("libc.so") || name.starts_with("libc-"));
  });
  if (libc == mappings.end()) return;
  std::map<std::string, Address, std::less<>> entries;
  for_each_function(open_mapping(kernel, pid, *libc), [&](std::string_view name, AddressRange place) {
    const auto has_name = [&](const WatchedFunction& function) {
      return std::count(function.names.begin(), function.names.end(), name) > 0;
    };
    if (place.end > 0 && std::any_of(kWatchedFunctions.begin(), kWatchedFunctions.end(), has_name)) {
      entries.emplace(name, libc->range.start + place.start - libc->file_offset);
    }
  });
  for (const auto& [names, arguments] : kWatchedFunctions) {
    const std::size_t which = entries.contains(names[0]) ? 0 : 1;
    const auto entry = entries.find(names.at(which));
    if (entry == entries.end()) continue;
    auto event =
        PerfEvent::open(kernel, tid, {.stack_bytes = kKiB, .ring_bytes = 16 * kKiB, .breakpoint = entry->second});
    if (event) probes_.push_back({std::move(event), arguments.at(which), names[0] == "connect"});
  }
}

std::string loop_at_end_of(std::string_view script) {
  constexpr std::size_t kMostBytes = 120;
  const auto parts = words(script, ";\n");
  int depth = 0;
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const auto command = trim(*part);
    const auto first = command.substr(0, command.find(' '));
    depth += first == "done" ? 1 : is_one_of(first, {"while", "until", "for"}) ? -1 : 0;
    if (depth <= 0) return std::string(is_one_of(first, {"while", "until"}) ? command.substr(0, kMostBytes) : "");
  }
  return "";
}

// bash keeps its script open as 255, and has read it to the end of the command that it runs.
std::string loop_of_shell(Kernel& kernel, Pid pid) {
  const auto position = keyed_number(kernel.read(process_path(pid, "fdinfo/255")).value_or(""), "pos");
  // A pipe or a terminal stays at 0, and must not be opened.
  if (position.value_or(0) == 0 || *position > kMiB) return "";
  return loop_at_end_of(kernel.read_slowly(process_path(pid, "fd/255"), *position).value_or(""));
}

PollWatch::Target PollWatch::target(const Kernel& kernel) {
  for (const auto& probe : probes_) {
    probe.event->drain([&](const Snapshot& snapshot) {
      const auto pointer = argument_at_entry(snapshot.registers, probe.argument).value_or(0);
      const auto offset = pointer - snapshot.registers.values[kStackPointer].value_or(0);
      const auto seen =
          probe.is_address
              ? describe_socket_address(offset < snapshot.stack.size() ? snapshot.stack.substr(offset) : "")
              : path_at_entry(kernel, tid_, snapshot, pointer);
      if (!seen.empty() && !is_of_the_system(seen)) ++counts_[{seen, probe.is_address}];
    });
  }
  const auto most =
      std::max_element(counts_.begin(), counts_.end(), [](auto& a, auto& b) { return a.second < b.second; });
  return most != counts_.end() && most->second > 1 ? most->first : Target();
}

}  // namespace jobtop
