// What a site's configuration says of how a side step must behave there.
#pragma once

#include <optional>
#include <string_view>

#include "viewer/transport/request_allowance.hpp"

namespace jobtop {

struct SlurmSite {
  // A step on several nodes takes one of the few VNIs that a node has, unless it declines.
  bool has_slingshot = false;
  // A step that holds GPUs sets their clocks when it starts, and resets them when it ends.
  bool sets_gpu_clocks = true;
  // Memory is limited, and sstat's figure leaves out the page cache.
  bool usage_shows_danger = false;
  std::optional<RequestAllowance> allowance;
};

// From `scontrol show config`. Without its answer, a step declines whatever it might take from the job.
SlurmSite parse_site(std::string_view configuration);

}  // namespace jobtop
