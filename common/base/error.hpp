#pragma once

#include <stdexcept>

namespace jobtop {

// Both errors carry one sentence for the user: the cause, then the next step.

// Wrong usage or configuration: exit status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The job or the action could not be reached or done: exit status 3.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr int kExitFindings = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitFailure = 3;

}  // namespace jobtop
