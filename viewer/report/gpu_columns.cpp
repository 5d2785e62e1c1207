#include "viewer/report/gpu_columns.hpp"

#include <fmt/format.h>

#include <cmath>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// The higher of two in the middle, since a fault lowers each of these figures.
template <class Figure>
std::optional<Figure> median_of(const std::vector<const GpuState*>& gpus, std::optional<Figure> GpuState::*member) {
  std::vector<Figure> known;
  for (const auto* gpu : gpus) {
    if (const auto figure = gpu->*member) known.push_back(*figure);
  }
  if (known.empty()) return std::nullopt;
  std::nth_element(known.begin(), known.begin() + std::ssize(known) / 2, known.end());
  return known[known.size() / 2];
}

}  // namespace

std::vector<GpuColumn> gpu_columns(const JobState& state, std::size_t most) {
  constexpr Percent kOddLoad = 30;
  constexpr double kOddClock = 0.7;
  constexpr float kOddPower = 0.5F;
  std::vector<const GpuState*> gpus;
  std::vector<std::pair<const Node*, std::size_t>> places;
  for (const auto& node : state.nodes) {
    for (std::size_t index = 0; node.is_live() && index < node.report->state.gpus.size(); ++index) {
      gpus.push_back(&node.report->state.gpus[index]);
      places.emplace_back(&node, index);
    }
  }
  const auto busy = median_of(gpus, &GpuState::busy_percent).value_or(0);
  const auto clock = median_of(gpus, &GpuState::clock_mhz).value_or(0);
  const auto power = median_of(gpus, &GpuState::power_watts).value_or(0);
  const auto oddity_of = [&](const GpuState& gpu) -> std::string {
    if (!gpu.fault.empty()) return gpu.fault;
    if (std::abs(gpu.busy_percent.value_or(busy) - busy) >= kOddLoad) return whole_number(gpu.busy_percent) + "% busy";
    if (busy >= kOddLoad && gpu.clock_mhz.value_or(clock) < kOddClock * clock) {
      return fmt::format("{} MHz", gpu.clock_mhz.value_or(0));
    }
    return busy >= kOddLoad && gpu.power_watts.value_or(power) < kOddPower * power
               ? whole_number(gpu.power_watts) + " W"
               : "";
  };
  std::vector<GpuColumn> columns;
  const auto each = most == 0 ? 0 : (gpus.size() + most - 1) / most;
  for (std::size_t index = 0; each > 0 && index < gpus.size(); ++index) {
    auto oddity = oddity_of(*gpus[index]);
    if (index % each == 0) {
      columns.emplace_back();
    } else if (oddity.empty() || !columns.back().oddity.empty()) {
      continue;
    }
    columns.back() = {fmt::format("{} GPU {}", places[index].first->name, places[index].second),
                      gpus[index]->busy_percent, std::move(oddity)};
  }
  return columns;
}

std::string describe_odd_gpus(const std::vector<GpuColumn>& columns) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> parts;
  for (const auto& column : columns) {
    if (!column.oddity.empty() && parts.size() < kMostNamed) parts.push_back(column.name + ": " + column.oddity);
  }
  return join(parts, "; ");
}

}  // namespace jobtop
