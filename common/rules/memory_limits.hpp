// What the rules about memory share.
#pragma once

#include "common/rules/rule.hpp"

namespace jobtop {

// How much a job that has run into its limit is guessed to want, in limits.
inline constexpr double kUnmetNeed = 1.6;

// A round figure with room to spare.
Bytes memory_to_request(double needed_bytes);
// How to have `limit` raised.
std::string ask_for_more(const SchedulerAdvice& advice, const MemoryLimit& limit, double needed_bytes);

// Of a JVM. If it keeps no counters, the last -Xmx on its command line.
std::optional<Bytes> heap_limit(const ProcessState& process);

}  // namespace jobtop
