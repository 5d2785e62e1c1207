#include "viewer/screens/widgets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace jobtop {
namespace {

constexpr std::u32string_view kLevels = U"▁▂▃▄▅▆▇█";

char32_t bar_glyph(float share) {
  return kLevels[static_cast<std::size_t>(std::lround(std::clamp(share, 0.0F, 1.0F) * 7.49F))];
}

}  // namespace

Style style_of(Severity severity) {
  return {severity == Severity::kCritical  ? Tone::kCritical
          : severity == Severity::kWarning ? Tone::kWarning
                                           : Tone::kInfo,
          severity != Severity::kInfo};
}

std::string_view mark_of(std::optional<Severity> severity) {
  return !severity ? "" : severity == Severity::kCritical ? "!!" : severity == Severity::kWarning ? "!" : "i";
}

Line meter(int width, const std::vector<Segment>& segments, std::string_view label) {
  const int inside = std::max(0, width - 2);
  const Line text(std::ssize(label) <= inside ? label : "");
  // The label has room of its own where there is enough, and otherwise covers the end of the bar.
  const int scale = inside - text.width() > 10 ? inside - text.width() - 1 : inside;
  Line bar;
  double filled = 0;
  for (const auto& segment : segments) {
    filled = std::clamp(filled + segment.share, 0.0, 1.0);
    bar.add(segment.glyph, {segment.tone},
            std::min(static_cast<int>(std::lround(filled * scale)), inside - text.width()) - bar.width());
  }
  return Line("[", kMuted).add(bar.fit(inside - text.width())).add(text).add("]", kMuted);
}

Line memory_meter(int width, const MemoryState& memory) {
  const auto share = [&](std::optional<Bytes> bytes) {
    return double{percent_of(bytes.value_or(0), memory.limit_bytes.value_or(0))} / 100;
  };
  const auto used = share(memory.used_bytes);
  const auto shared = share(memory.shared_bytes);
  return meter(width,
               {{used - shared, U'|', used >= 0.85 ? Tone::kCritical : Tone::kGood},
                {shared, U'#', Tone::kOthers},
                {share(memory.cache_bytes), U'·', Tone::kWarning}},
               fmt::format("{}/{}", short_bytes(memory.used_bytes), short_bytes(memory.limit_bytes)));
}

Line time_bar(const TimeSplit& split, bool has_only_collectives, int width) {
  // In the order of Activity.
  constexpr std::array<Segment, kActivities.size()> kLooks{{{0, U'|', Tone::kGood},
                                                            {0, U'M', Tone::kInfo},
                                                            {0, U'K', Tone::kCritical},
                                                            {0, U'I', Tone::kWarning},
                                                            {0, U'T', Tone::kOthers},
                                                            {0, U'.', Tone::kMuted},
                                                            {0, U'?', Tone::kMuted},
                                                            {0, U'G', Tone::kAccent}}};
  std::vector<Segment> segments(kLooks.begin(), kLooks.end());
  for (std::size_t index = 0; index < segments.size(); ++index) segments[index].share = split.shares.at(index) / 100;
  auto line = meter(std::clamp(width / 3, 12, 52), segments, "");
  auto names = kActivities;
  std::stable_sort(names.begin(), names.end(), [&](auto& a, auto& b) { return split[a.activity] > split[b.activity]; });
  for (const auto& name : names) {
    const auto text = fmt::format(" {:.0f}% {} ", split[name.activity], words_for(name, has_only_collectives));
    if (split[name.activity] >= 1 && line.width() + std::ssize(text) <= width + 1) {
      line.add(text, {kLooks.at(static_cast<std::size_t>(name.activity)).tone});
    }
  }
  return line;
}

char32_t level_glyph(Percent percent) { return percent < 8 ? U'·' : bar_glyph(percent / 100); }

Line sparkline(const std::deque<float>& values, int width, float top, Style style) {
  const auto shown = std::clamp<std::ptrdiff_t>(width, 0, std::ssize(values));
  Line line;
  line.add(U' ', {}, width - static_cast<int>(shown));
  for (auto value = values.end() - shown; value != values.end(); ++value) {
    line.add(*value < 0 ? U' ' : bar_glyph(top > 0 ? *value / top : 0), style);
  }
  return line;
}

Lines boxed(const Line& title, const Lines& body, int width) {
  auto top = Line("╭─ ", kMuted).add(Line(title).fit(std::min(title.width(), width - 6))).add(" ");
  Lines lines{top.add(U'─', kMuted, width - top.width() - 1).add(U'╮', kMuted)};
  for (auto line : body) lines.push_back(Line("│ ", kMuted).add(line.fit(width - 4)).add(" │", kMuted));
  lines.push_back(Line("╰", kMuted).add(U'─', kMuted, width - 2).add(U'╯', kMuted));
  return lines;
}

std::vector<const CpuState*> cpus_in_order(const NodeState& node, bool only_allocated) {
  std::vector<const CpuState*> cpus;
  for (const auto& cpu : node.cpus) {
    if (cpu.allocated || !only_allocated || cpu.job_percent.value_or(0) > 20) cpus.push_back(&cpu);
  }
  std::stable_sort(cpus.begin(), cpus.end(), [](auto* a, auto* b) {
    return std::tie(a->socket, a->numa, a->core) < std::tie(b->socket, b->numa, b->core);
  });
  return cpus;
}

std::vector<int> waiting_threads(const NodeState& node, const std::vector<const CpuState*>& cpus) {
  std::map<std::uint32_t, int> by_cpu;
  for (const auto& process : node.processes) {
    for (const auto& thread : process.threads) {
      if (thread.last_cpu && thread.wait_percent.value_or(0) >= 20) ++by_cpu[*thread.last_cpu];
    }
  }
  std::vector<int> counts;
  counts.reserve(cpus.size());
  for (const auto* cpu : cpus) counts.push_back(by_cpu[cpu->id]);
  return counts;
}

}  // namespace jobtop
