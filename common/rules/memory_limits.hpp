// What the rules about memory share.
#pragma once

#include "common/rules/rule.hpp"

namespace jobtop {

// The need of a job that has run into that limit.
MemoryNeed unmet_need(const MemoryLimit& limit);
// The limit under which the kernel killed one of its processes, by the scheduler's records. Nothing if it has none.
std::optional<MemoryLimit> limit_that_killed(const JobInfo& job);

// Of a JVM. If it keeps no counters, the last -Xmx on its command line.
std::optional<Bytes> heap_limit(const ProcessState& process);

}  // namespace jobtop
