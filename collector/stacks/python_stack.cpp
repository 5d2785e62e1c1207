#include "collector/stacks/python_stack.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "collector/kernel/proc_files.hpp"
#include "common/base/strings.hpp"
#include "common/system/child.hpp"

namespace jobtop {

namespace {

// "solve (wave.py:12)"
std::optional<Frame> parse_frame(std::string_view text) {
  const auto open = text.find(" (");
  const auto colon = text.rfind(':');
  if (!text.ends_with(')') || open == std::string_view::npos || colon == std::string_view::npos || colon < open) {
    return std::nullopt;
  }
  return Frame{std::string(text.substr(0, open)), std::string(kPythonModule), 0,
               std::string(base_name(text.substr(open + 2, colon - open - 2))),
               parse_number<std::uint32_t>(text.substr(colon + 1, text.size() - colon - 2)).value_or(0)};
}

}  // namespace

std::vector<Frame> parse_python_stack(std::string_view dump, Pid pid, Pid tid) {
  std::vector<Frame> frames;
  bool is_wanted = false;
  for (const auto line : split(dump, '\n')) {
    if (line.starts_with("Thread ")) {
      is_wanted = line.starts_with(fmt::format("Thread {} ", tid)) || (tid == pid && contains(line, "\"MainThread\""));
    }
    if (auto frame = is_wanted && line.starts_with("    ") ? parse_frame(line.substr(4)) : std::nullopt) {
      frames.insert(frames.begin(), std::move(*frame));
    }
  }
  return frames;
}

std::vector<PythonSamples> parse_python_samples(std::string_view folded) {
  std::vector<PythonSamples> all;
  for (const auto line : words(folded, "\n")) {
    const auto space = line.rfind(' ');
    PythonSamples samples{.count = parse_number<std::uint32_t>(line.substr(space + 1)).value_or(0)};
    for (const auto part : words(line.substr(0, space), ";")) {
      if (auto frame = parse_frame(part)) samples.frames.push_back(std::move(*frame));
    }
    if (samples.count > 0 && !samples.frames.empty()) all.push_back(std::move(samples));
  }
  return all;
}

std::optional<std::string> find_py_spy(Pid pid) {
  if (auto path = find_program("py-spy")) return path;
  const Kernel kernel;
  const auto environment = kernel.read_slowly(process_path(pid, "environ"), 6 * kMiB).value_or("");
  const auto command = kernel.read_slowly(process_path(pid, "cmdline"), kKiB).value_or("");
  // An environment that was not activated is known by the interpreter's path.
  auto folders = words(environment_lookup(environment, "PATH").value_or(""), ":");
  folders.push_back(std::string_view(command).substr(0, command.rfind('/', command.find('\0'))));
  for (const auto folder : folders) {
    if (auto path = fmt::format("{}/py-spy", folder); path.starts_with('/') && access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return std::nullopt;
}

bool is_interpreter_frame(const Frame& frame) { return frame.function.starts_with("_PyEval_EvalFrame"); }

void splice_python_frames(Pid pid, ThreadStack& stack) {
  auto& frames = stack.frames;
  const auto innermost = std::find_if(frames.rbegin(), frames.rend(), is_interpreter_frame);
  const auto py_spy = innermost == frames.rend() ? std::nullopt : find_py_spy(pid);
  if (!py_spy) return;
  // Non-blocking, it reads memory without stopping the process.
  auto spliced = parse_python_stack(capture({*py_spy, "dump", "--nonblocking", "--pid", std::to_string(pid)}, 5).output,
                                    pid, stack.tid);
  if (spliced.empty()) return;
  spliced.insert(spliced.end(), innermost.base(), frames.end());
  frames = std::move(spliced);
}

}  // namespace jobtop
