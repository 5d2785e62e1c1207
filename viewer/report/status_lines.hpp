// What every report and the screen show of a running job, with or without a finding.
#pragma once

#include <string>
#include <vector>

#include "viewer/model/job.hpp"

namespace jobtop {

struct StatusLine {
  // "Doing"; empty for a line that goes on under the last label.
  std::string_view label;
  // Raw.
  std::string text;
};

std::vector<StatusLine> status_lines(const JobState& state);

}  // namespace jobtop
