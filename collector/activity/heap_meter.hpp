// The heaps of the job's JVMs, from the file of counters that each keeps mapped. The JVM does not notice.
#pragma once

#include <map>

#include "collector/kernel/blocking_calls.hpp"
#include "collector/kernel/kernel.hpp"
#include "common/model/node.hpp"

namespace jobtop {

// From a file in hsperfdata_USER. Nothing if it is none, or the JVM has no heap yet.
std::optional<RuntimeHeap> parse_java_counters(std::string_view file);

class HeapMeter {
 public:
  explicit HeapMeter(std::shared_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}

  // Sets each process's `heap`.
  void measure(BlockingCalls& blocking_calls, NodeState& node);

 private:
  struct Reading {
    // Empty if it keeps no counters.
    std::optional<std::string> path;
    std::optional<RuntimeHeap> heap;
    Seconds time = 0;
  };
  using Readings = std::map<ProcessId, Reading>;

  std::shared_ptr<Kernel> kernel_;
  Readings readings_;
  std::future<Readings> pending_;
};

}  // namespace jobtop
