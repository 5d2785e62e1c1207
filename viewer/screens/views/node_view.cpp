// One node: every CPU, its memory, GPUs, links and file systems, and its processes.
#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.hpp"
#include "viewer/report/text_report.hpp"
#include "viewer/screens/view.hpp"

namespace jobtop {
namespace {

using Cpus = std::vector<const CpuState*>;

// By socket and NUMA node.
std::vector<Cpus> split_domains(const Cpus& cpus) {
  std::vector<Cpus> domains;
  for (const auto* cpu : cpus) {
    if (domains.empty() || domains.back().back()->socket != cpu->socket || domains.back().back()->numa != cpu->numa) {
      domains.emplace_back();
    }
    domains.back().push_back(cpu);
  }
  return domains;
}

Line cpu_meter(const CpuState& cpu, int width) {
  const auto own = double{cpu.job_percent.value_or(0)} / 100;
  Line line;
  line.field(cpu.allocated ? std::to_string(cpu.id) : fmt::format("({})", cpu.id), 5,
             cpu.allocated ? Style{Tone::kAccent} : kMuted, true);
  return line.add(meter(width - 5,
                        {{own, U'|', Tone::kGood}, {cpu.busy_percent.value_or(0) / 100 - own, U'+', Tone::kOthers}},
                        whole_number(cpu.busy_percent) + "%"));
}

// The hyperthreads of a core stay side by side.
Lines cpu_meters(const std::vector<Cpus>& domains, int width, int columns) {
  Lines lines;
  for (const auto& domain : domains) {
    if (domains.size() > 1) {
      lines.emplace_back(fmt::format("socket {}, NUMA node {}", domain.front()->socket, domain.front()->numa), kMuted);
    }
    for (std::size_t index = 0; index < domain.size(); ++index) {
      if (index % static_cast<std::size_t>(columns) == 0) lines.emplace_back();
      lines.back().add(cpu_meter(*domain[index], width / columns));
    }
  }
  return lines;
}

// A cell for each CPU, with a space between cores where that fits.
Lines cpu_cells(const NodeState& node, const std::vector<Cpus>& domains, int width, bool spaced) {
  constexpr int kLabelWidth = 12;
  Lines lines;
  for (const auto& domain : domains) {
    const auto waiting = waiting_threads(node, domain);
    for (std::size_t index = 0; index < domain.size(); ++index) {
      const auto& cpu = *domain[index];
      const bool new_core = index > 0 && cpu.core != domain[index - 1]->core;
      if (index == 0 || (new_core && lines.back().width() + (spaced ? 3 : 2) > width)) {
        lines.emplace_back()
            .field(index == 0 ? fmt::format("S{} N{}", cpu.socket, cpu.numa) : "", 7, kMuted)
            .field(std::to_string(cpu.id), kLabelWidth - 8, {Tone::kAccent}, true)
            .add(" ");
      } else if (new_core && spaced) {
        lines.back().add(" ");
      }
      const auto busy = cpu.busy_percent.value_or(0);
      const bool others = cpu.job_percent.value_or(0) < busy / 2 && busy >= 8;
      if (waiting[index] > 1) {
        lines.back().add(waiting[index] > 9 ? U'#' : U'0' + static_cast<char32_t>(waiting[index]),
                         {Tone::kCritical, true});
      } else if (!cpu.allocated) {
        lines.back().add(busy >= 50 ? U'▒' : U'░', kMuted);
      } else {
        lines.back().add(!cpu.busy_percent      ? U'?'
                         : others && busy >= 50 ? U'+'
                                                : level_glyph(busy),
                         {others     ? Tone::kOthers
                          : busy < 8 ? Tone::kMuted
                                     : Tone::kGood});
      }
    }
  }
  return lines;
}

Lines cpu_box(const NodeState& node, Size size) {
  const auto domains = split_domains(cpus_in_order(node, false));
  const int inside = std::max(16, size.width - 4);
  const auto fits = [&](const Lines& lines) { return std::ssize(lines) <= size.height - 2; };
  for (int columns = node.cpus.size() > 2 || inside > 60 ? 2 : 1; inside / columns >= 16;
       columns += columns == 1 ? 1 : 2) {
    if (const auto lines = cpu_meters(domains, inside, columns);
        fits(lines) && (lines.size() <= 10 || inside / (columns + 2) < 22)) {
      return boxed(Line("CPUs", kBold)
                       .add("  | the job", {Tone::kGood})
                       .add("  + others", {Tone::kOthers})
                       .add("  (n) not allocated", kMuted),
                   lines, size.width);
    }
  }
  auto lines = cpu_cells(node, domains, inside, true);
  if (!fits(lines)) lines = cpu_cells(node, domains, inside, false);
  return boxed(Line("CPUs", kBold)
                   .add("  █ the job", {Tone::kGood})
                   .add("  + others", {Tone::kOthers})
                   .add("  2 threads queue", {Tone::kCritical})
                   .add("  ░ not allocated", kMuted),
               lines, size.width);
}

Line label(std::string_view text) { return Line(" ").field(text, 5, {Tone::kAccent}); }

std::string short_rate(std::optional<float> bytes_per_second) {
  return bytes_per_second ? short_bytes(static_cast<Bytes>(*bytes_per_second)) + "/s" : std::string(kUnknown);
}

// Links, the fabric first, and the file servers get a line each, and the other file systems one together.
Lines io_lines(const NodeState& node) {
  constexpr std::size_t kMostLinks = 4;
  const auto* whose = node.is_shared() == true ? "  all jobs on this node" : "";
  auto links = node.links;
  std::stable_sort(links.begin(), links.end(), [](auto& a, auto& b) { return a.kind > b.kind; });
  Lines lines;
  for (const auto& link : links) {
    if (lines.size() == kMostLinks) {
      lines.push_back(label("NET").add(fmt::format("and {} more in report --json", links.size() - kMostLinks), kMuted));
      break;
    }
    auto& line = lines.emplace_back(label("NET"));
    line.add(fmt::format("{} in {} out {}, ", link.name, short_rate(link.received_bytes_per_second),
                         short_rate(link.sent_bytes_per_second)));
    if (link.megabits_per_second) {
      line.add(fmt::format("{}% of {} ", whole_number(link.used_percent()), spoken_speed(*link.megabits_per_second)));
    }
    line.add(name_of(link.kind));
    if (link.new_errors > 0U) line.add(", " + counted(link.new_errors.value_or(0), "new error"), {Tone::kWarning});
    line.add(whose, kMuted);
  }
  std::vector<std::string> others;
  for (const auto& system : node.file_systems) {
    const auto name = fmt::format("{} ({})", system.mount_point, system.type);
    if (!system.read_bytes_per_second) {
      others.push_back(name);
      continue;
    }
    const auto latency = system.latency_microseconds;
    lines.push_back(label("FS")
                        .add(fmt::format("{} read {} write {}{}", name, short_rate(system.read_bytes_per_second),
                                         short_rate(system.write_bytes_per_second),
                                         latency ? fmt::format(", {:.1f} ms a request", *latency / 1000) : ""))
                        .add(whose, kMuted));
  }
  if (!others.empty()) lines.push_back(label("FS").add(join(others, "  ")));
  return lines;
}

Lines figure_lines(const ViewData& data, const NodeReport& report, int width) {
  const auto& state = report.state;
  const auto& memory = state.memory;
  const auto& traces = data.traces[data.node];
  const auto private_bytes = memory.used_bytes
                                 ? std::optional(saturating_sub(*memory.used_bytes, memory.shared_bytes.value_or(0)))
                                 : std::nullopt;
  Lines lines{label("MEM")
                  .add(memory_meter(std::max(14, width / 3), memory))
                  .add(" used " + short_bytes(private_bytes), {Tone::kGood})
                  .add(" shared " + short_bytes(memory.shared_bytes), {Tone::kOthers})
                  .add(" cache " + short_bytes(memory.cache_bytes), {Tone::kWarning})
                  .add(" swap " + short_bytes(memory.swap_bytes))};
  const int length = std::max(0, (width - 18) / 2);
  lines.push_back(label("past")
                      .add("CPU ", kMuted)
                      .add(sparkline(Trace(traces.cpu.begin(), traces.cpu.end()), length, 100, {Tone::kGood}))
                      .add("  MEM ", kMuted)
                      .add(sparkline(Trace(traces.memory.begin(), traces.memory.end()), length, 100, {Tone::kInfo})));
  for (std::size_t index = 0; index < state.gpus.size(); ++index) {
    const auto& gpu = state.gpus[index];
    auto line = label(fmt::format("GPU{}", index))
                    .add(meter(12, {{gpu.busy_percent.value_or(0) / 100, U'|', Tone::kOthers}}, ""));
    // Half of a figure would read as another.
    auto text = " " + describe_gpu(state, gpu);
    const auto room = static_cast<std::size_t>(std::max(0, width - line.width()));
    if (text.size() > room) text.resize(std::min(room, text.find_last_of(",;", room)));
    lines.push_back(line.add(text));
  }
  if (!state.gpu_problem.empty()) lines.push_back(label("GPU").add("unknown: " + state.gpu_problem, {Tone::kWarning}));
  append(lines, io_lines(state));
  return lines;
}

class NodeView : public View {
 public:
  NodeView()
      : View({.title = "Node",
              .keys = {'2'},
              .help = "node: every CPU, and memory",
              .lists_processes = true,
              .needs_node = true}) {}
  Page page(const ViewData& data, Size size) const override;
};

Page NodeView::page(const ViewData& data, Size size) const {
  Page page;
  const auto* node = data.current_node();
  if (node == nullptr) return {.head = verdict_lines(data, size)};
  auto& title = page.head.emplace_back(
      Line(" " + node->name, kBold)
          .add(fmt::format(" ({} of {}; [ ] for others) ", data.node + 1, data.state.nodes.size()), kMuted));
  title.add(trouble_line(data, *node));
  if (!node->report) return page;
  const auto& state = node->report->state;
  if (const auto& load = state.load_average; load && node->is_live()) {
    title.add(" load ", {Tone::kAccent}).add(fmt::format("{:.1f} {:.1f} {:.1f}", (*load)[0], (*load)[1], (*load)[2]));
  }
  if (state.collector_cpu_percent && node->is_live()) {
    title.add(fmt::format("  jobtop costs {:.1f}% CPU, {}", *state.collector_cpu_percent,
                          short_bytes(state.collector_rss_bytes)),
              kMuted);
  }

  const auto figures = figure_lines(data, *node->report, size.width);
  auto body = node->report->detailed
                  ? cpu_box(state, {size.width, size.height * 2 / 3 - static_cast<int>(figures.size())})
                  : Lines{Line(" Asking this node for detail…", kMuted)};
  append(body, figures);
  for (auto& line : body) page.head.push_back(node->is_live() ? line : line.restyle(kMuted));
  add_process_table(data, size.width, viewport.shift, page);
  return page;
}

}  // namespace

std::unique_ptr<View> make_node_view() { return std::make_unique<NodeView>(); }

}  // namespace jobtop
