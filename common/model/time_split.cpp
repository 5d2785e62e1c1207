#include "common/model/time_split.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {

void MeanSplit::add(const TimeSplit& split, float weight) {
  for (const auto& name : kActivities) sum_[name.activity] += split[name.activity] * weight;
  weight_ += weight;
}

std::optional<TimeSplit> MeanSplit::mean() const {
  if (weight_ <= 0) return std::nullopt;
  auto mean = sum_;
  for (auto& share : mean.shares) share /= weight_;
  return mean;
}

std::string_view words_for(const ActivityName& name, bool has_only_collectives) {
  return name.activity == Activity::kMpi && has_only_collectives ? "waiting for other ranks" : name.words;
}

std::string describe(const TimeSplit& split, bool has_only_collectives) {
  auto names = kActivities;
  std::stable_sort(names.begin(), names.end(), [&](auto& a, auto& b) { return split[a.activity] > split[b.activity]; });
  std::vector<std::string> parts;
  for (const auto& name : names) {
    if (split[name.activity] >= 1) {
      parts.push_back(fmt::format("{:.0f}% {}", split[name.activity], words_for(name, has_only_collectives)));
    }
  }
  return join(parts, ", ");
}

}  // namespace jobtop
