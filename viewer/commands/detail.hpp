// Full detail from some nodes of a job that otherwise sends summaries.
#pragma once

#include "viewer/session/job_session.hpp"

namespace jobtop {

// Returns when those of them that report have sent it, or have had the time to. They go on sending it.
void await_detail(EventLoop& loop, JobSession& session, const NodeNames& nodes);

// Hands over all of the job's nodes in order, a few at a time and in full, so that few are in memory at once.
void walk_in_detail(EventLoop& loop, JobSession& session, const std::function<void(const std::vector<Node>&)>& take);

// The first `most` of those that findings of the wanted kinds name.
NodeNames nodes_with_findings(const JobState& state, std::size_t most,
                              const std::function<bool(FindingKind)>& is_wanted = nullptr);

}  // namespace jobtop
