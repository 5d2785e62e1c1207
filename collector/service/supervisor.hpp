// The small parent of a collector. It outlives the collector, so that the step always ends with status 0; it leaves
// when the viewer does, or the job runs short of memory; and it notes how ranks end, because a collector is the first
// to be killed when memory runs out.
#pragma once

namespace jobtop {

void serve_supervisor();

}  // namespace jobtop
