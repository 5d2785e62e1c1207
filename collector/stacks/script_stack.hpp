// An interpreter's calls at one moment, and the only place where they are joined with native frames.
#pragma once

#include <vector>

#include "collector/kernel/kernel.hpp"
#include "collector/stacks/interpreters/interpreter.hpp"
#include "collector/stacks/unwinder.hpp"

namespace jobtop {

struct ScriptStack {
  NamedCalls calls;
  // False if the calls changed while they were read. They then go only as deep as every reading agreed.
  bool is_exact = true;

  bool empty() const { return calls.frames.empty(); }
};

// Reads the calls of one thread, which runs on meanwhile.
class ScriptReader {
 public:
  // A thread whose calls change within microseconds can be read whole only from its own CPU, while it waits for that.
  // With `takes_its_cpu`, that is done: it loses as much time as to any other process that wakes there.
  ScriptReader(Pid pid, Pid tid, bool takes_its_cpu) : pid_(pid), tid_(tid), takes_its_cpu_(takes_its_cpu) {}

  // Empty for a thread that runs no script, and for a process that has no `interpreter`.
  ScriptStack read(Kernel& kernel, Interpreter* interpreter);

 private:
  ScriptStack read_here(Interpreter& interpreter);
  ScriptStack read_on_its_cpu(Kernel& kernel, Interpreter& interpreter);

  Pid pid_;
  Pid tid_;
  bool takes_its_cpu_;
  bool has_read_ = false;
  // Readings from elsewhere succeed mostly in long calls, which would then count too often. So this never goes back.
  bool changes_quickly_ = false;
};

// Whether the thread was at the script's innermost instruction when `top` was sampled.
bool is_same_moment(const ScriptStack& script, const NativeTop& top);

// From the innermost out. `top` must be of the same moment, or empty.
std::vector<Site> join_sites(const ScriptStack& script, std::vector<Site> top);

}  // namespace jobtop
