#include "collector/kernel/proc_files.hpp"

#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// Cuts off and returns the first blank-separated word, without allocating.
std::string_view take_word(std::string_view& text) {
  const auto is_blank = [](char byte) { return byte == ' ' || byte == '\n' || byte == '\t'; };
  const auto* start = std::find_if_not(text.begin(), text.end(), is_blank);
  const auto* end = std::find_if(start, text.end(), is_blank);
  text = {end, text.end()};
  return {start, end};
}

}  // namespace

std::optional<TaskStat> parse_task_stat(std::string_view text) {
  // The name is printed raw, with any parentheses and newlines that it holds.
  const auto open = text.find('(');
  const auto close = text.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
  TaskStat stat;
  stat.name = text.substr(open + 1, close - open - 1);
  text.remove_prefix(close + 1);

  // Indexed as in proc(5).
  std::array<std::string_view, 53> field;
  for (std::size_t index = 3; index < field.size(); ++index) field[index] = take_word(text);
  const auto number = [&](std::size_t index) { return parse_number<std::uint64_t>(field[index]).value_or(0); };
  if (field[3].size() != 1 || !parse_number<std::uint64_t>(field[22]) || field[24].empty()) return std::nullopt;

  constexpr std::uint64_t kKernelThreadFlag = 0x200000;
  stat.state = field[3].front();
  stat.ppid = parse_number<Pid>(field[4]).value_or(0);
  stat.is_kernel_thread = (number(9) & kKernelThreadFlag) != 0;
  stat.minor_faults = number(10);
  stat.major_faults = number(12);
  stat.cpu_ticks = number(14) + number(15);
  stat.system_ticks = number(15);
  stat.children_ticks = number(16) + number(17);
  stat.thread_count = parse_number<std::uint32_t>(field[20]).value_or(0);
  stat.start_ticks = number(22);
  stat.address_space_bytes = number(23);
  stat.rss_pages = number(24);
  stat.image = number(27) + 3 * number(28) + 5 * number(48);
  stat.last_cpu = parse_number<std::uint16_t>(field[39]);
  if (stat.state == 'Z') stat.wait_status = parse_number<int>(field[52]);
  return stat;
}

std::optional<TaskStat> read_task_stat(Kernel& kernel, const std::string& path, KeptFile* kept) {
  const auto text = kernel.read(path, kept);
  return text ? parse_task_stat(*text) : std::nullopt;
}

std::optional<TaskStat> read_stat_of(Kernel& kernel, ProcessId process) {
  auto stat = read_task_stat(kernel, process_path(process.pid, "stat"));
  if (stat && stat->start_ticks != process.start_ticks) return std::nullopt;
  return stat;
}

Pid living_thread_of(Kernel& kernel, Pid pid, const TaskStat& stat) {
  if (stat.state != 'Z' || stat.thread_count <= 1) return pid;
  for (const auto& entry : kernel.list_numbers(process_path(pid, "task"))) {
    if (entry.number != pid) return entry.number;
  }
  return pid;
}

std::string read_wchan(Kernel& kernel, const std::string& path) {
  const auto text = trim(kernel.read(path).value_or(""));
  // The compiler adds suffixes such as ".constprop.0".
  return std::string(text == "0" ? "" : text.substr(0, text.find('.')));
}

std::optional<SchedulerTimes> parse_schedstat(std::string_view text) {
  const auto run = parse_number<std::uint64_t>(take_word(text));
  const auto wait = parse_number<std::uint64_t>(take_word(text));
  const auto slices = parse_number<std::uint64_t>(take_word(text));
  if (!run || !wait || !slices || (*run == 0 && *wait == 0 && *slices == 0)) return std::nullopt;
  return SchedulerTimes{*run, *wait, *slices};
}

std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key) {
  for (auto at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    auto rest = text.substr(at + key.size());
    if ((at > 0 && text[at - 1] != '\n') || !(rest.starts_with(':') || rest.starts_with(' '))) continue;
    rest = rest.substr(1, rest.find('\n') - 1);
    const auto number = parse_number<std::uint64_t>(take_word(rest));
    if (!number) return std::nullopt;
    const auto unit = take_word(rest);
    return *number * (unit == "kB" || unit == "KiB" ? kKiB : unit == "MiB" ? kMiB : 1);
  }
  return std::nullopt;
}

std::vector<CpuTicks> parse_cpu_ticks(std::string_view text) {
  std::vector<CpuTicks> cpus;
  for (auto line : split(text, '\n')) {
    if (!line.starts_with("cpu")) continue;
    const auto id = parse_number<std::uint16_t>(take_word(line).substr(3));
    if (!id || (!cpus.empty() && *id <= cpus.back().id)) continue;
    CpuTicks ticks{.id = *id};
    // user nice system idle iowait irq softirq steal; the guest times after them are already part of user.
    for (int column = 0; column < 8; ++column) {
      (column == 3 || column == 4 ? ticks.idle : ticks.busy) +=
          parse_number<std::uint64_t>(take_word(line)).value_or(0);
    }
    cpus.push_back(ticks);
  }
  return cpus;
}

std::optional<LoadAverage> parse_load_average(std::string_view text) {
  LoadAverage average;
  for (auto& load : average.load) {
    const auto number = parse_real(take_word(text));
    if (!number || !(*number >= 0 && *number < 1e9)) return std::nullopt;
    load = static_cast<float>(*number);
  }
  take_word(text);
  average.last_pid = parse_number<Pid>(take_word(text)).value_or(0);
  return average;
}

std::optional<std::uint64_t> parse_full_stall(std::string_view text) {
  constexpr std::string_view kTotal = "total=";
  const auto at = text.find(kTotal, text.find("full "));
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + kTotal.size());
  return parse_number<std::uint64_t>(take_word(text));
}

std::optional<std::string_view> environment_lookup(std::string_view block, std::string_view name) {
  for (auto at = block.find(name); at != std::string_view::npos; at = block.find(name, at + 1)) {
    const auto rest = block.substr(at + name.size());
    if ((at == 0 || block[at - 1] == '\0') && rest.starts_with('=')) return rest.substr(1, rest.find('\0') - 1);
  }
  return std::nullopt;
}

}  // namespace jobtop
