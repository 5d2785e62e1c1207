// How a node's budget for perf events is shared among its threads.
#pragma once

#include "collector/stacks/perf_event.hpp"

namespace jobtop {

struct SamplingPlan {
  // How many threads have an event at a time. Any others take turns.
  std::size_t count = 0;
  PerfEvent::Options options;
};

// The budget grows with the job's `cpus`, so each of 384 ranks is sampled as soon as each of two. The next call comes
// after `interval`, and the rings last until then.
SamplingPlan plan_sampling(std::size_t threads, std::size_t cpus, Bytes page, Seconds interval);

// Events count CPU time, so a thread that gets only part of a CPU needs a shorter `period` for as many samples.
Seconds period_for(const ThreadState& thread, Seconds period);

}  // namespace jobtop
