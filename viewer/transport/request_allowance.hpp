#pragma once

#include <algorithm>

#include "common/base/units.hpp"

namespace jobtop {

// The requests that a scheduler takes from one user: a bucket that refills.
struct RequestAllowance {
  double size = 0;
  double per_second = 0;
};

// The part of an allowance that jobtop lets itself use. The rest is for the user's jobs, whose steps would have to
// wait.
class RequestBudget {
 public:
  // False, and nothing is spent, if there is too little. A full budget affords anything once.
  bool spend(const RequestAllowance& allowance, double requests, Seconds now) {
    constexpr double kOurShare = 0.5;
    spent_ = std::max(0.0, spent_ - kOurShare * allowance.per_second * (now - spent_at_));
    spent_at_ = now;
    if (spent_ > 0 && spent_ + requests > kOurShare * allowance.size) return false;
    spent_ += requests;
    return true;
  }

 private:
  double spent_ = 0;
  Seconds spent_at_ = 0;
};

}  // namespace jobtop
