// The verdict in brief, and every finding in full.
#include <fmt/format.h>

#include <algorithm>

#include "common/rules/engine.hpp"
#include "viewer/report/text_report.hpp"
#include "viewer/screens/view.hpp"

namespace jobtop {
namespace {

constexpr int kVerdictIndent = 9;

Lines with_bar(Lines lines, Style style) {
  for (auto& line : lines) line = Line(" ▌", style).add(line);
  return lines;
}

Lines postmortem_block(const JobState& state, int width) {
  Lines lines;
  for (const auto& text : postmortem_lines(state)) {
    append(lines, Line(text, lines.empty() ? kBold : Style()).wrapped(width - 3, 12));
  }
  return with_bar(std::move(lines), style_of(state.postmortem && state.postmortem->ended_badly() ? Severity::kCritical
                                                                                                 : Severity::kInfo));
}

std::string remedy_with_key(const Finding& finding) {
  if (rebinding_helps(finding.kind)) return finding.remedy + " Now: press a to rebind.";
  switch (finding.action) {
    case RemedyAction::kStacks:
      return finding.remedy + " (or press b)";
    case RemedyAction::kLog:
      return finding.remedy + " Press 6 for the log.";
    case RemedyAction::kContinue:
      return finding.remedy + " (or select, press k and send CONT)";
    default:
      return finding.remedy;
  }
}

Lines finding_block(const Finding& finding, int width, bool with_advice) {
  const auto style = style_of(finding.severity);
  auto lines = Line()
                   .field(label_of(finding.severity), kVerdictIndent, style)
                   .add(finding.summary, {Tone::kPlain, style.bold})
                   .wrapped(width - 3, kVerdictIndent);
  const auto add = [&](std::string_view name, const std::string& text) {
    if (!text.empty()) {
      append(lines, Line().field(name, kVerdictIndent, kMuted).add(text).wrapped(width - 3, kVerdictIndent));
    }
  };
  if (with_advice) {
    add("Cause", finding.cause);
    add("Remedy", remedy_with_key(finding));
  }
  return with_bar(std::move(lines), style);
}

}  // namespace

Lines verdict_lines(const ViewData& data, Size size) {
  const auto& state = data.state;
  const auto room = static_cast<std::size_t>(std::max(1, size.height));
  Lines lines = state.postmortem ? postmortem_block(state, size.width) : Lines();
  if (!state.notice.empty()) {
    append(lines, with_bar(Line("Note: " + state.notice, {Tone::kWarning}).wrapped(size.width - 3), {Tone::kWarning}));
  }
  if (state.findings.empty() && !state.postmortem) {
    const bool all_live =
        std::all_of(state.nodes.begin(), state.nodes.end(), [](const Node& node) { return node.is_live(); });
    const bool connecting =
        !state.nodes.empty() && state.job.is_running() && state.nodes.front().status == NodeStatus::kConnecting;
    const bool too_early = all_live && !data.replay_end && state.time < 1.8 && state.job.is_running();
    const auto style = all_live && !too_early && state.job.is_running() ? Style{Tone::kGood} : kMuted;
    append(lines, with_bar(Line(connecting  ? "Connecting…"
                                : too_early ? "Measuring…"
                                            : all_clear(state),
                                style)
                               .wrapped(size.width - 3),
                           style));
  }
  // Every finding gets its headline before any gets its advice.
  std::vector<Lines> blocks;
  auto needed = lines.size();
  for (const auto& finding : state.findings) {
    needed += blocks.emplace_back(finding_block(finding, size.width, false)).size();
  }
  for (std::size_t index = 0; index < blocks.size() && state.findings[index].severity > Severity::kInfo; ++index) {
    auto full = finding_block(state.findings[index], size.width, true);
    if (needed + full.size() - blocks[index].size() > room && blocks.size() > 1) break;
    needed += full.size() - blocks[index].size();
    blocks[index] = std::move(full);
  }
  for (const auto& block : blocks) append(lines, block);
  if (lines.size() > room) {
    lines.resize(room);
    if (room > 1) {
      lines.back().fit(std::min(lines.back().width(), size.width - 14)).add(" (more: key 5)", {Tone::kAccent});
    }
  }
  return lines;
}

Page findings_view(const ViewData& data, Size size) {
  Page page;
  const auto episodes = data.findings();
  Lines lines = data.state.postmortem ? postmortem_block(data.state, size.width)
                : episodes.empty()    ? verdict_lines(data, size)
                                      : Lines();
  for (std::size_t index = 0; index < episodes.size(); ++index) {
    const auto& [finding, first_seen, last_seen, is_over] = episodes[index];
    if (!lines.empty()) lines.emplace_back();
    const auto start = lines.size();
    const auto when = is_over ? fmt::format("over {} ago, after {}", spoken_duration(data.state.time - last_seen),
                                            spoken_duration(last_seen - first_seen))
                              : fmt::format("seen for {}", spoken_duration(last_seen - first_seen));
    auto title = Line(fmt::format(" {} {}", label_of(finding.severity), name_of(finding.kind)),
                      is_over ? kMuted : style_of(finding.severity))
                     .add("  " + when, kMuted);
    if (index == data.item) {
      title.add(finding.processes.empty() ? "" : "  Enter shows its processes")
          .fit(size.width)
          .restyle({Tone::kSelected});
    }
    lines.push_back(title);
    for (const auto& [name, text] : {std::pair("", finding.summary),
                                     {"Evidence", finding.evidence},
                                     {"Cause", finding.cause.empty() ? "Not known." : finding.cause},
                                     {"Remedy", finding.remedy}}) {
      append(lines, Line("   ")
                        .field(name, *name == '\0' ? 0 : 10, {Tone::kAccent})
                        .add(text, is_over ? kMuted : Style{Tone::kPlain, *name == '\0'})
                        .wrapped(size.width - 1, *name == '\0' ? 3 : 13));
    }
    if (index == data.item) {
      page.focus = index == 0 ? 0 : start;
      page.focus_length = lines.size() - *page.focus;
    }
  }
  page.set_lines(std::move(lines));
  return page;
}

}  // namespace jobtop
