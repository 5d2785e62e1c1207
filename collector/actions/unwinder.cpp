#include "collector/actions/unwinder.hpp"

#include <cxxabi.h>
#include <elfutils/libdwfl.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "collector/actions/tracing.hpp"
#include "collector/kernel/proc_files.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

constexpr std::size_t kMostFrames = 200;
constexpr Seconds kStopPatience = 2;

// The system's debug files are large and compressed, and the job would pay for unpacking them.
int find_own_debug_file(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base, const char* file,
                        const char* link, GElf_Word crc, char** found) {
  const std::string_view path = file != nullptr ? file : "/lib";
  if (path.starts_with("/usr/lib") || path.starts_with("/lib")) return -1;
  return dwfl_standard_find_debuginfo(module, data, name, base, file, link, crc, found);
}

int note_return_address(Dwfl_Frame* frame, void* context) {
  auto& addresses = *static_cast<std::vector<std::uint64_t>*>(context);
  Dwarf_Addr address = 0;
  bool is_exact = false;
  if (!dwfl_frame_pc(frame, &address, &is_exact)) return DWARF_CB_ABORT;
  // A return address points past its call, perhaps into the next function.
  addresses.push_back(is_exact ? address : address - 1);
  return addresses.size() < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

enum class Visit : std::uint8_t { kDone, kRefused, kGone, kDidNotStop };

// PTRACE_SEIZE sends no signal, so nothing is left pending whenever the tracer dies.
Visit visit_stopped(Pid tid, const std::function<void()>& look) {
  if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0) return errno == EPERM ? Visit::kRefused : Visit::kGone;
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  int status = 0;
  const auto deadline = steady_now() + kStopPatience;
  while (waitpid(tid, &status, __WALL | WNOHANG) == 0) {
    if (steady_now() > deadline) return Visit::kDidNotStop;
    usleep(100);
  }
  if (!WIFSTOPPED(status)) return Visit::kGone;
  look();
  // A signal that arrived just then must still be delivered.
  const long intercepted = status >> 16 == 0 ? WSTOPSIG(status) : 0;
  ptrace(PTRACE_DETACH, tid, nullptr, intercepted);
  return Visit::kDone;
}

}  // namespace

std::string demangle(const std::string& symbol) {
  auto name = symbol.substr(0, symbol.find_first_of("@."));
  if (const auto at = name.find("_MOD_"); name.starts_with("__") && at != std::string::npos) {
    return fmt::format("{}::{}", name.substr(2, at - 2), name.substr(at + 5));
  }
  const std::unique_ptr<char, decltype(&std::free)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr, &std::free);
  if (!plain) return name;
  name = plain.get();
  int depth = 0;
  for (auto index = name.rfind(')'); index != std::string::npos && index > 0; --index) {
    depth += name[index] == ')' ? 1 : name[index] == '(' ? -1 : 0;
    if (depth == 0) return name.substr(0, index);
  }
  return name;
}

std::vector<Frame> parse_python_stack(std::string_view dump) {
  std::vector<Frame> frames;
  std::vector<Frame> first_thread;
  bool in_main_thread = false;
  for (const auto line : split(dump, '\n')) {
    if (line.starts_with("Thread ")) {
      if (in_main_thread) break;
      if (first_thread.empty()) first_thread = frames;
      frames.clear();
      in_main_thread = contains(line, "\"MainThread\"");
    }
    // "    solve (wave.py:12)"
    const auto open = line.find(" (", 4);
    const auto colon = line.rfind(':');
    if (!line.starts_with("    ") || !line.ends_with(')') || open == std::string_view::npos ||
        colon == std::string_view::npos || colon < open) {
      continue;
    }
    frames.insert(frames.begin(),
                  {std::string(line.substr(4, open - 4)), std::string(kPythonModule), 0,
                   std::string(base_name(line.substr(open + 2, colon - open - 2))),
                   parse_number<std::uint32_t>(line.substr(colon + 1, line.size() - colon - 2)).value_or(0)});
  }
  return in_main_thread || first_thread.empty() ? frames : first_thread;
}

const Frame& Unwinder::frame_at(Dwfl* session, std::uint64_t address) {
  auto* module = dwfl_addrmodule(session, address);
  Dwarf_Addr start = 0;
  const char* path =
      module != nullptr ? dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr) : "?";
  const auto [entry, is_new] = frames_.try_emplace({path, address - start});
  auto& frame = entry->second;
  if (!is_new) return frame;
  frame.module = contains(path, "[vdso") ? "[vdso]" : base_name(path);
  frame.offset = address - start;
  if (module == nullptr) return frame;
  GElf_Sym symbol{};
  GElf_Off into = 0;
  // In a stripped library the nearest symbol may be another function's.
  const char* name = dwfl_module_addrinfo(module, address, &into, &symbol, nullptr, nullptr, nullptr);
  if (name != nullptr && into < symbol.st_size) frame.function = demangle(name);
  int line = 0;
  if (auto* row = dwfl_module_getsrc(module, address)) {
    if (const char* file = dwfl_lineinfo(row, nullptr, &line, nullptr, nullptr, nullptr)) {
      frame.file = base_name(file);
      frame.line = static_cast<std::uint32_t>(line);
    }
  }
  return frame;
}

ProcessStacks Unwinder::unwind(Pid pid, const std::vector<Pid>& tids) {
  ProcessStacks stacks;
  stacks.problem = obstacle_to_tracing(kernel_, pid);
  if (!stacks.problem.empty()) return stacks;
  // libdw would otherwise ask servers on the network.
  unsetenv("DEBUGINFOD_URLS");
  static const Dwfl_Callbacks callbacks{dwfl_linux_proc_find_elf, find_own_debug_file, nullptr, nullptr};
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> session(dwfl_begin(&callbacks), &dwfl_end);
  const auto is_blocked = [&](Pid tid) {
    return read_task_stat(kernel_, thread_path(pid, tid, "stat")).value_or(TaskStat()).state == 'D';
  };
  const auto describe_block = [&](Pid tid) {
    const auto wchan = read_wchan(kernel_, thread_path(pid, tid, "wchan"));
    return fmt::format("it is blocked in the kernel (state D{})", wchan.empty() ? "" : ", in " + wchan);
  };
  // Even its memory map may be locked then.
  if (is_blocked(tids.front()) && (usleep(20'000), is_blocked(tids.front()))) {
    stacks.problem = describe_block(tids.front());
    return stacks;
  }
  if (dwfl_linux_proc_report(session.get(), pid) != 0 || dwfl_report_end(session.get(), nullptr, nullptr) != 0 ||
      dwfl_linux_proc_attach(session.get(), pid, true) != 0) {
    stacks.problem = may_trace(pid) ? fmt::format("its program cannot be read ({})", dwfl_errmsg(-1))
                                    : explain_trace_refusal(kernel_);
    return stacks;
  }

  for (const Pid tid : tids) {
    if (tid != tids.front() && is_blocked(tid)) continue;
    std::vector<std::uint64_t> addresses;
    auto visit = Visit::kGone;
    // A thread that does not stop cannot be detached from, but the kernel lets it go when its tracer's thread ends.
    std::thread([&] {
      visit = visit_stopped(tid, [&] { dwfl_getthread_frames(session.get(), tid, note_return_address, &addresses); });
    }).join();
    if (addresses.empty() && tid == tids.front()) {
      stacks.problem = visit == Visit::kRefused ? explain_trace_refusal(kernel_)
                       : visit == Visit::kDidNotStop
                           ? (is_blocked(tid) ? describe_block(tid) : "it did not stop in time")
                       : visit == Visit::kGone ? "it has gone"
                                               : "its stack cannot be unwound";
      return stacks;
    }
    if (addresses.empty()) continue;
    auto& thread = stacks.threads.emplace_back(ThreadStack{tid, {}});
    for (auto address = addresses.rbegin(); address != addresses.rend(); ++address) {
      thread.frames.push_back(frame_at(session.get(), *address));
    }
  }
  return stacks;
}

}  // namespace jobtop
