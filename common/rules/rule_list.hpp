// The list of rules, in the order in which they run and findings of equal severity are shown. Each is defined in a file
// of its own in findings/.
#pragma once

#include "common/rules/rule.hpp"

#define JOBTOP_RULES(RULE) \
  RULE(kOomKill)           \
  RULE(kRankExit)          \
  RULE(kMemoryPressure)    \
  RULE(kMemoryGrowth)      \
  RULE(kLimit)             \
  RULE(kNotANumber)        \
  RULE(kLogFlood)          \
  RULE(kSeparateCopies)    \
  RULE(kBadGpu)            \
  RULE(kOddRank)           \
  RULE(kCorePileup)        \
  RULE(kThreadPileup)      \
  RULE(kOversubscribed)    \
  RULE(kSmtPacking)        \
  RULE(kCpuThrottled)      \
  RULE(kCpuContention)     \
  RULE(kGpuMemory)         \
  RULE(kGpuPileup)         \
  RULE(kGpuIdle)           \
  RULE(kIoStall)           \
  RULE(kStalled)           \
  RULE(kGcThrash)          \
  RULE(kNoProgress)        \
  RULE(kSmallIo)           \
  RULE(kSystemTime)        \
  RULE(kBadLink)           \
  RULE(kImbalance)         \
  RULE(kGpuStarved)        \
  RULE(kMpiBound)          \
  RULE(kTimeLimit)         \
  RULE(kOddTask)           \
  RULE(kIdleNode)          \
  RULE(kIdleCores)         \
  RULE(kSlowBuild)         \
  RULE(kNumaStraddle)      \
  RULE(kOutsideJob)

namespace jobtop {

#define JOBTOP_DECLARE_RULE(name) extern const Rule name;
JOBTOP_RULES(JOBTOP_DECLARE_RULE)

}  // namespace jobtop
