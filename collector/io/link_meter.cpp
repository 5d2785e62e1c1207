#include "collector/io/link_meter.hpp"

#include <fmt/format.h>

#include <set>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

using Link = LinkMeter::Link;
constexpr std::size_t kMostLinks = 16;

// Those with a route, which leaves out the members of a bond and what is not plugged in.
void find_interfaces(Kernel& kernel, std::vector<Link>& links) {
  constexpr std::uint64_t kIpOverInfiniBand = 32;
  std::set<std::string> names;
  for (const auto line : words(kernel.read("/proc/net/route").value_or(""), "\n")) {
    names.emplace(line.substr(0, line.find('\t')));
  }
  for (const auto line : words(kernel.read("/proc/net/ipv6_route").value_or(""), "\n")) {
    if (!line.starts_with("fe80") && !line.starts_with("ff")) names.emplace(line.substr(line.rfind(' ') + 1));
  }
  for (const auto& name : names) {
    const auto folder = fmt::format("/sys/class/net/{}/", name);
    const bool is_inside_node = name == "lo" || name.starts_with("docker") || name.starts_with("virbr") ||
                                name.starts_with("podman") || name.starts_with("cni") || name.starts_with("br-");
    // The port counts what IP sends over it.
    if (is_inside_node || is_one_of(name, {"Iface", "*"}) || kernel.read_number(folder + "type") == kIpOverInfiniBand) {
      continue;
    }
    // -1 where the driver does not know.
    const auto speed = parse_number<std::int32_t>(trim(kernel.read(folder + "speed").value_or("")));
    links.push_back(
        {{.name = name, .megabits_per_second = speed > 0 ? std::optional<std::uint32_t>(speed) : std::nullopt}});
  }
}

void find_ports(Kernel& kernel, std::vector<Link>& links) {
  for (const auto& device : kernel.list_directories("/sys/class/infiniband")) {
    const auto ports = fmt::format("/sys/class/infiniband/{}/ports/", device);
    for (const auto& port : kernel.list_directories(ports)) {
      const auto folder = ports + port + "/";
      if (!contains(kernel.read(folder + "state").value_or(""), "ACTIVE")) continue;
      const bool is_roce = contains(kernel.read(folder + "link_layer").value_or(""), "Ethernet");
      auto& link = links.emplace_back(
          Link{{fmt::format("{}:{}", device, port), is_roce ? LinkKind::kRoce : LinkKind::kInfiniBand}, folder});
      // "100 Gb/sec (4X EDR)"
      const auto gigabits = parse_real(split(kernel.read(folder + "rate").value_or(""), ' ').front()).value_or(0);
      if (gigabits > 0 && gigabits < 1e6) link.state.megabits_per_second = static_cast<std::uint32_t>(gigabits * 1000);
    }
  }
}

// Each of these is a command to the card's firmware.
LinkCounters read_port(Kernel& kernel, const std::string& folder, bool with_errors) {
  const auto bytes = [&](const char* name) -> std::optional<Bytes> {
    // In words of four bytes. An old card's counter stays at its top.
    const auto count = kernel.read_number(folder + "counters/" + name);
    return count && *count != UINT32_MAX ? std::optional(*count * 4) : std::nullopt;
  };
  LinkCounters counters{bytes("port_rcv_data"), bytes("port_xmit_data"), std::nullopt, kernel.now()};
  for (const auto* name : {"symbol_error", "link_error_recovery", "link_downed", "port_rcv_errors"}) {
    const auto count = with_errors ? kernel.read_number(folder + "counters/" + name) : std::nullopt;
    if (count) counters.errors = counters.errors.value_or(0) + *count;
  }
  return counters;
}

// Can block.
std::vector<Link> read_links(Kernel& kernel, std::vector<Link> links, bool searches, bool with_errors) {
  if (searches) {
    links.clear();
    find_ports(kernel, links);
    find_interfaces(kernel, links);
    links.resize(std::min(links.size(), kMostLinks));
  }
  for (auto& link : links) {
    if (!link.folder.empty()) link.counters = read_port(kernel, link.folder, with_errors);
  }
  return links;
}

}  // namespace

// "  eth0: bytes packets errs drop fifo frame compressed multicast bytes packets errs ..."
LinkCounters parse_interface_counters(std::string_view table, std::string_view name) {
  for (const auto line : words(table, "\n")) {
    const auto colon = line.find(':');
    if (colon == std::string_view::npos || trim(line.substr(0, colon)) != name) continue;
    const auto fields = words(line.substr(colon + 1));
    if (fields.size() < 11) break;
    const auto number = [&](std::size_t index) { return parse_number<std::uint64_t>(fields[index]); };
    return {number(0), number(8), number(2).value_or(0) + number(10).value_or(0)};
  }
  return {};
}

void LinkMeter::note(const Link& reading) {
  auto& [state, folder, before] = known_.try_emplace(reading.state.name, reading).first->second;
  const auto& now = reading.counters;
  // A counter that has fallen was reset.
  const auto rate = [&, interval = now.time - before.time](auto later, auto earlier) -> std::optional<float> {
    if (!later || !earlier || *later < *earlier || interval <= 0) return std::nullopt;
    return static_cast<float>(static_cast<double>(*later - *earlier) / interval);
  };
  state.megabits_per_second = reading.state.megabits_per_second;
  state.received_bytes_per_second = rate(now.received, before.received);
  state.sent_bytes_per_second = rate(now.sent, before.sent);
  if (now.errors) {
    state.new_errors = state.new_errors.value_or(0) + saturating_sub(*now.errors, before.errors.value_or(*now.errors));
  }
  before = {now.received, now.sent, now.errors ? now.errors : before.errors, now.time};
}

void LinkMeter::measure(BlockingCalls& blocking_calls, NodeState& node) {
  constexpr Seconds kTimeout = 0.1;
  constexpr Seconds kSearchPeriod = 60;
  constexpr Seconds kErrorPeriod = 10;
  constexpr Seconds kStaleAfter = 5;
  const auto is_port = [](const Link& link) { return !link.folder.empty(); };
  const bool searches = !searched_at_ || node.time - *searched_at_ >= kSearchPeriod;
  if (!pending_.valid() && (searches || std::any_of(found_.begin(), found_.end(), is_port))) {
    const bool with_errors = searches || node.time - errors_read_at_ >= kErrorPeriod;
    if (searches) searched_at_ = node.time;
    if (with_errors) errors_read_at_ = node.time;
    pending_ = blocking_calls.run([kernel = kernel_->for_another_thread(), links = found_, searches,
                                   with_errors] { return read_links(*kernel, links, searches, with_errors); },
                                  kTimeout);
  }
  const bool has_news = is_ready(pending_);
  if (has_news) found_ = pending_.get();
  const bool has_interface = !std::all_of(found_.begin(), found_.end(), is_port);
  const auto table = has_interface ? kernel_->read("/proc/net/dev", &interfaces_file_).value_or("") : "";
  for (auto& link : found_) {
    if (!is_port(link)) {
      link.counters = parse_interface_counters(table, link.state.name);
      link.counters.time = kernel_->now();
    }
    if (has_news || !is_port(link)) note(link);
    const bool is_stale = node.time - link.counters.time > node.interval + kStaleAfter;
    node.links.push_back(is_stale ? link.state : known_[link.state.name].state);
  }
}

}  // namespace jobtop
