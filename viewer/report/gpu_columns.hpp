// All of a job's GPUs side by side, for the screen and the page.
#pragma once

#include "viewer/model/job.hpp"

namespace jobtop {

// One GPU, which stands for its neighbours where there are too many.
struct GpuColumn {
  // "n3 GPU 1"
  std::string name;
  std::optional<Percent> busy_percent;
  // How it differs from most: "495 MHz". Empty if it does not.
  std::string oddity;
};

std::vector<GpuColumn> gpu_columns(const JobState& state, std::size_t most);
// "n3 GPU 1: 495 MHz; n4 GPU 0: 12% busy", for the first few that are odd.
std::string describe_odd_gpus(const std::vector<GpuColumn>& columns);

}  // namespace jobtop
