// The [findings] settings. Rules declare them, and config/jobtop.toml explains each and holds its default.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/model/finding.hpp"

namespace jobtop {

inline constexpr float kWeekSeconds = 7 * 86400;

struct RuleSetting {
  std::string_view key;
  float least = 0;
  float most = 0;
};

struct Thresholds {
  struct Value {
    std::string key;
    float number = 0;
  };
  std::vector<Value> values;
  std::vector<FindingKind> silenced;

  // 0 until it has been set.
  float operator[](const RuleSetting& setting) const {
    const auto found =
        std::find_if(values.begin(), values.end(), [&](auto& value) { return value.key == setting.key; });
    return found == values.end() ? 0 : found->number;
  }
  void set(const RuleSetting& setting, float number) {
    std::erase_if(values, [&](auto& value) { return value.key == setting.key; });
    values.push_back({std::string(setting.key), number});
  }
  Thresholds apart_from(const Thresholds& defaults) const {
    auto changed = *this;
    std::erase_if(changed.values, [&](const Value& value) { return defaults[{value.key}] == value.number; });
    return changed;
  }
  Thresholds with(const Thresholds& changes) const {
    auto all = *this;
    for (const auto& [key, number] : changes.values) all.set({key}, number);
    all.silenced.insert(all.silenced.end(), changes.silenced.begin(), changes.silenced.end());
    return all;
  }
};

}  // namespace jobtop
