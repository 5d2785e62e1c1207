// The readers of Python's and Java's records: against real interpreters, and on tables made by hand.
#include <filesystem>

#include "collector/activity/build_check.hpp"
#include "collector/kernel/proc_files.hpp"
#include "collector/stacks/interpreters/java_methods.hpp"
#include "collector/stacks/interpreters/python_layout.hpp"
#include "collector/stacks/stack_source.hpp"
#include "common/base/strings.hpp"
#include "common/system/child.hpp"
#include "tests/support/checks.hpp"

namespace jobtop {
namespace {

// Debian's, and each that ./dev or its user has put in build-tools.
std::vector<std::string> pythons() {
  std::vector<std::string> found{"/usr/bin/python3"};
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(JOBTOP_TEST_TOOLS, no_folder)) {
    if (entry.path().filename().string().starts_with("python")) found.push_back(entry.path() / "bin/python");
  }
  return found;
}

TEST(PythonStacks, OfABusyProgramAreWholeAndNoneIsImpossible) {
  const int count = parse_number<int>(environment_value("JOBTOP_TEST_STACKS")).value_or(1000);
  const std::string script = JOBTOP_TEST_DATA "/call_graph.py";
  const auto source = read_user_file(script, kMiB);
  const auto lines = split(source, '\n');
  for (const auto& python : pythons()) {
    const auto child = fork_child([&] { return exec_command({python, script}); });
    ASSERT_THAT(read_some(child.output.get()).value_or(""), HasSubstr("ready")) << python;
    Kernel kernel;
    const ProcessId id{child.pid,
                       read_task_stat(kernel, process_path(child.pid, "stat")).value_or(TaskStat()).start_ticks};
    StackSource stacks(64 * kMiB);
    int whole = 0;
    std::set<std::string> innermost;
    for (int number = 0; number < count; ++number) {
      std::vector<Frame> frames;
      stacks.take({{.process = id}}, {}, [&](ProcessStacks&& taken) { frames = taken.threads.at(0).frames; });
      const bool has_gap = std::erase(frames, gap_frame()) > 0;
      std::erase_if(frames, [](auto& frame) { return !frame.is_script(); });
      if (frames.empty()) continue;
      whole += !has_gap && frames.front().function == "<module>" ? 1 : 0;
      innermost.insert(frames.back().function);
      for (std::size_t index = 1; index < frames.size(); ++index) {
        EXPECT_THAT(std::string(lines.at(frames[index - 1].line - 1)), HasSubstr("# calls " + frames[index].function))
            << python;
      }
    }
    kill_and_reap(child.pid);
    EXPECT_GE(100 * whole, 99 * count) << python;
    EXPECT_THAT(innermost, testing::IsSupersetOf({"left", "größe"})) << python;
    RecordProperty(python, whole);
  }
}

TEST(PythonLayout, IsNotGuessedForAnUnknownVersion) {
  EXPECT_FALSE(python_layout(5, ""));
  EXPECT_FALSE(python_layout(16, "xdebugpy"));
  EXPECT_FALSE(python_layout(13, "no offsets"));
}

TEST(JavaLines, TakeShortAndLongSteps) {
  // Line 300 at 0 as two numbers, then two lines on at 5.
  EXPECT_EQ(java_line({std::string_view("\xff\x00\xd8\x06\x2a\x00", 6), 17}, 4), 300U);
  EXPECT_EQ(java_line({std::string_view("\xff\x01\xd9\x07\x2a\x00", 6), 21}, 5), 302U);
}

TEST(CompilerOptions, ShowAFaultOnlyWhereTheyAreRecorded) {
  std::string option;
  for (const auto& [compiler, fault] :
       {std::pair("GNU C17 12.2.0 -mtune=generic -g", BuildFault::kUnoptimised),
        {"GNU C++17 12.2.0 -g -O2 -O0", BuildFault::kUnoptimised},
        {"GNU Fortran2008 12.2.0 -g -O2 -fcheck=all", BuildFault::kChecked},
        {"GNU C17 -g -O2 -fsanitize=undefined -fno-sanitize-recover=all", BuildFault::kChecked},
        {"GNU C17 -g -O2 -fsanitize=address -fno-sanitize=all", BuildFault::kNone},
        {"GNU Fortran2008 -g -O2 -fcheck=all,no-bounds", BuildFault::kNone},
        {"GNU C17 12.2.0 -g -O0 -O3", BuildFault::kNone},
        {"GNU C17 12.2.0", BuildFault::kNone},
        {"GNU GIMPLE 12.2.0 -g -fltrans", BuildFault::kNone},
        {"GNU AS 2.40", BuildFault::kNone},
        {"Debian clang version 14.0.6", BuildFault::kNone}}) {
    EXPECT_EQ(fault_of_options(compiler, option), fault) << compiler;
  }
}

}  // namespace
}  // namespace jobtop
