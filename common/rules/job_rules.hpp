// The verdict on a whole job: its nodes' findings merged, and those that only a comparison of nodes or ranks can give.
#pragma once

#include "common/model/job.hpp"
#include "common/rules/rule.hpp"

namespace jobtop {

// The most urgent first. Only nodes that report now are believed, unless they left for lack of memory.
Findings check_job(const JobState& state, const Thresholds& limits);

// A collector that has left to make room takes the evidence with it, but not the fault.
Finding describe_lack_of_room(const Node& node);

// Equal for ranks that find_odd_ranks would judge alike.
using QuietClass = std::tuple<IdleState, std::array<bool, 6>>;
QuietClass quiet_class_of(const QuietRank& rank, const Thresholds& limits);
void find_odd_ranks(const JobState& state, const Thresholds& limits, Findings& findings);
void find_rank_exits(const JobState& state, const Thresholds& limits, Findings& findings);

// "was killed by SIGSEGV", "exited with status 2", "has gone".
std::string describe_fate(const RankExit& exit);
// The file with its errors, or "the job's output".
std::string log_of(const JobState& state);
// "jobtop stacks 123"
std::string command_for(const JobState& state, std::string_view command);

}  // namespace jobtop
