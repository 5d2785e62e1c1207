#include "collector/stacks/script_stack.hpp"

#include <unistd.h>

#include <algorithm>

#include "collector/kernel/proc_files.hpp"

namespace jobtop {

ScriptStack ScriptReader::read_here(Interpreter& interpreter) {
  // A loop over a few short functions tears a reading in the same way one time in ten. Once a thread has been read,
  // such a loop has shown itself.
  const std::size_t wanted = std::exchange(has_read_, true) && !changes_quickly_ ? 3 : 8;
  std::vector<ScriptCalls> readings;
  ScriptStack stack;
  for (std::size_t tries = 0; readings.size() < wanted && tries < 3 * wanted; ++tries) {
    auto calls = interpreter.read_calls(tid_);
    if (calls && calls->empty() && tries == 0) return stack;
    stack.is_exact = stack.is_exact && calls && !calls->empty();
    if (calls && !calls->empty()) readings.push_back(std::move(*calls));
  }
  if (readings.size() < wanted) return stack;
  // A frame that has just returned or yielded has no caller, so such a reading starts in the middle.
  auto agreed =
      *std::max_element(readings.begin(), readings.end(), [](auto& a, auto& b) { return a.size() < b.size(); });
  for (const auto& reading : readings) {
    const auto [ours, theirs] = std::mismatch(agreed.begin(), agreed.end(), reading.begin(), reading.end());
    const bool is_same_function = ours != agreed.end() && theirs != reading.end() && ours->code == theirs->code;
    const auto depth = static_cast<std::size_t>(ours - agreed.begin()) + (is_same_function ? 1 : 0);
    stack.is_exact = stack.is_exact && depth == agreed.size() && depth == reading.size();
    if (depth > 0) agreed.resize(depth);
  }
  stack.calls = interpreter.name_calls(tid_, agreed);
  stack.is_exact = stack.is_exact && !stack.empty();
  return stack;
}

ScriptStack ScriptReader::read(Kernel& kernel, Interpreter* interpreter) {
  if (interpreter == nullptr) return {};
  if (!changes_quickly_) {
    auto stack = read_here(*interpreter);
    changes_quickly_ = !stack.is_exact && takes_its_cpu_;
    if (!changes_quickly_) return stack;
  }
  return read_on_its_cpu(kernel, *interpreter);
}

ScriptStack ScriptReader::read_on_its_cpu(Kernel& kernel, Interpreter& interpreter) {
  // The kernel moves the thread to an idle CPU if it has to wait, and it then runs on beside us.
  constexpr int kMostTries = 4;
  const auto own_cpus = kernel.affinity(getpid());
  ScriptStack stack;
  bool has_moved = false;
  for (int tries = 0; tries < kMostTries && (tries == 0 || !stack.is_exact); ++tries) {
    const auto stat = read_task_stat(kernel, thread_path(pid_, tid_, "stat"));
    if (stat && stat->state == 'R' && stat->last_cpu && own_cpus && set_affinity(0, {*stat->last_cpu})) {
      has_moved = true;
    }
    stack = read_here(interpreter);
  }
  if (has_moved) set_affinity(0, *own_cpus);
  return stack;
}

bool is_same_moment(const ScriptStack& script, const NativeTop& top) {
  const auto& values = top.in_evaluator.values;
  return script.is_exact && std::any_of(values.begin(), values.end(), [&](auto& value) {
           return script.calls.instruction.contains(value.value_or(0));
         });
}

std::vector<Site> join_sites(const ScriptStack& script, std::vector<Site> top) {
  for (auto id = script.calls.frames.rbegin(); id != script.calls.frames.rend(); ++id) top.push_back({.script = *id});
  return top;
}

}  // namespace jobtop
