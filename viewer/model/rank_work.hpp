// How much each rank of a launch works, from the nodes' summaries.
#pragma once

#include <map>

#include "viewer/model/job.hpp"

namespace jobtop {

// Of ranks whose work is known, in percent.
struct WorkTotals {
  std::size_t count = 0;
  std::size_t sum = 0;
  std::uint8_t most = 0;
};

struct LaunchWork {
  struct Part {
    const Node* node = nullptr;
    const RankGroup* group = nullptr;
  };
  std::vector<Part> parts;
  std::size_t rank_count = 0;

  // Without the ranks that nap.
  WorkTotals totals() const;

  // Calls `visit` with the part, the rank and its work, which may be kUnknownWork.
  template <class Visit>
  void for_each_rank(Visit visit) const {
    for (const auto& part : parts) {
      std::size_t index = 0;
      const auto& work = part.group->work;
      for (const auto range : part.group->ranks.ranges()) {
        for (auto rank = range.first; rank <= range.last; ++rank, ++index) {
          visit(part, rank, index < work.size() ? work[index] : kUnknownWork);
        }
      }
    }
  }
};

// By launch id, over the nodes that report.
std::map<std::uint32_t, LaunchWork> work_by_launch(const JobState& state);

}  // namespace jobtop
