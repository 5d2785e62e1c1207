#pragma once

namespace jobtop {

// The collector proper, under its supervisor. Orders come on stdin; samples and replies go to stdout; and the ranks
// that the supervisor is to watch go to stderr. Returns an exit status.
int stream_samples();

}  // namespace jobtop
