#pragma once

#include <algorithm>
#include <cmath>

#include "common/base/units.hpp"

namespace jobtop {

// The time limit for a run of that length: a quarter more, and at least a minute, in whole minutes.
inline Seconds time_to_request(Seconds run) { return std::ceil(std::max(run * 1.25, run + 60) / 60) * 60; }

}  // namespace jobtop
