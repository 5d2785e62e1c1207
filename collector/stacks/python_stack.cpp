#include "collector/stacks/python_stack.hpp"

#include "common/base/strings.hpp"
#include "common/system/child.hpp"

namespace jobtop {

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

void splice_python_frames(Pid pid, std::vector<Frame>& frames) {
  const auto innermost = std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) {
    return frame.function.starts_with("_PyEval_EvalFrame");
  });
  if (innermost == frames.rend() || !find_program("py-spy")) return;
  // Non-blocking, it reads memory without stopping the process.
  auto spliced =
      parse_python_stack(capture({"py-spy", "dump", "--nonblocking", "--pid", std::to_string(pid)}, 5).output);
  if (spliced.empty()) return;
  spliced.insert(spliced.end(), innermost.base(), frames.end());
  frames = std::move(spliced);
}

}  // namespace jobtop
