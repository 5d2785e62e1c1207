#include "common/base/host_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "common/base/error.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

constexpr std::size_t kMaxHostLength = 255;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:@";

[[noreturn]] void refuse_hosts(std::string_view text, std::string_view why) {
  throw UsageError(fmt::format("'{}' {}; write hosts as a,b,n[01-16]", text.substr(0, 80), why));
}

void check_host_count(std::uint64_t count, std::string_view text) {
  if (count > kMaxHosts) refuse_hosts(text, fmt::format("names more than {} hosts", kMaxHosts));
}

std::vector<std::string> expand_numbers(std::string_view ranges, std::string_view pattern) {
  std::vector<std::string> numbers;
  for (const auto range : split(ranges, ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_number<std::uint64_t>(ends.front());
    const auto last = parse_number<std::uint64_t>(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || ends.front().size() > 20) {
      refuse_hosts(pattern, "has a malformed range");
    }
    check_host_count(*last - *first, pattern);
    check_host_count(numbers.size() + (*last - *first) + 1, pattern);
    for (std::uint64_t step = 0; step <= *last - *first; ++step) {
      numbers.push_back(fmt::format("{:0{}}", *first + step, ends.front().size()));
    }
  }
  return numbers;
}

std::vector<std::string> expand_pattern(std::string_view pattern) {
  if (pattern.starts_with('-')) refuse_hosts(pattern, "starts with '-', which no host name does");
  std::vector<std::string> names{""};
  for (auto rest = pattern; !rest.empty();) {
    std::vector<std::string> endings;
    if (rest.front() == '[') {
      const auto close = rest.find(']');
      if (close == std::string_view::npos) refuse_hosts(pattern, "lacks a ']'");
      endings = expand_numbers(rest.substr(1, close - 1), pattern);
      rest.remove_prefix(close + 1);
    } else {
      const auto literal = rest.substr(0, rest.find('['));
      if (literal.find_first_not_of(kAllowed) != std::string_view::npos) refuse_hosts(pattern, "is not a host name");
      endings.emplace_back(literal);
      rest.remove_prefix(literal.size());
    }
    check_host_count(std::uint64_t{names.size()} * endings.size(), pattern);
    std::vector<std::string> longer;
    for (const auto& name : names) {
      for (const auto& ending : endings) {
        if (name.size() + ending.size() > kMaxHostLength) refuse_hosts(pattern, "is too long for a host name");
        longer.push_back(name + ending);
      }
    }
    names = std::move(longer);
  }
  return names;
}

// "n1:2", as MPICH and Open MPI count a host's slots.
std::string_view without_count(std::string_view host) {
  const bool is_ipv6 = contains(host, "::") || std::count(host.begin(), host.end(), ':') == 7;
  return is_ipv6 || host.starts_with(':') ? host : host.substr(0, host.find(':'));
}

// Open MPI's "rank 0=n1 slot=0" becomes "n1 slot=0".
std::string_view without_rank(std::string_view line) {
  const auto fields = words(line, " \t=");
  const bool is_rankfile = fields.size() > 2 && lower_case(fields[0]) == "rank" && parse_number<unsigned>(fields[1]);
  return is_rankfile ? line.substr(static_cast<std::size_t>(fields[2].data() - line.data())) : line;
}

// Hosts in their first spelling; names that differ only in letter case are one host.
class DistinctHosts {
 public:
  void add_list(std::string_view list) {
    std::size_t first = 0;
    bool in_brackets = false;
    for (std::size_t at = 0; at <= list.size(); ++at) {
      if (at < list.size() && (list[at] == '[' || list[at] == ']')) in_brackets = list[at] == '[';
      if (at < list.size() && (list[at] != ',' || in_brackets)) continue;
      if (const auto pattern = trim(list.substr(first, at - first)); !pattern.empty()) {
        add_pattern(without_count(pattern));
      }
      first = at + 1;
    }
  }
  std::vector<std::string> take() { return std::move(hosts_); }

 private:
  void add_pattern(std::string_view pattern) {
    auto names = expand_pattern(pattern);
    // Repeats count too, or a short text could keep us expanding for minutes.
    if (names.size() > 1) check_host_count((expanded_ += names.size()) / 4, pattern);
    for (auto& name : names) {
      if (seen_.insert(lower_case(name)).second) hosts_.push_back(std::move(name));
    }
    check_host_count(hosts_.size(), pattern);
  }

  std::vector<std::string> hosts_;
  std::unordered_set<std::string> seen_;
  std::size_t expanded_ = 0;
};

struct NumberedHost {
  std::string_view prefix;
  std::string_view digits;
};

NumberedHost split_number(std::string_view host) {
  const auto cut = host.find_last_not_of(kDigits) + 1;
  if (host.size() - cut > 9) return {host, ""};
  return {host.substr(0, cut), host.substr(cut)};
}

}  // namespace

bool is_host_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxHostLength && name.front() != '-' &&
         name.find_first_not_of(kAllowed) == std::string_view::npos;
}

std::vector<std::string> expand_hosts(std::string_view list) {
  DistinctHosts hosts;
  hosts.add_list(list);
  auto expanded = hosts.take();
  if (expanded.empty()) throw UsageError("the list of hosts is empty; write it as a,b,n[01-16]");
  return expanded;
}

std::vector<std::string> parse_host_file(std::string_view text, std::string_view name) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (contains(text, std::string_view("\0", 1))) {
    throw UsageError(fmt::format("{} is not plain text (is it UTF-16?); save it as UTF-8", name));
  }
  DistinctHosts hosts;
  int number = 0;
  for (const auto line : split(text, contains(text, "\n") ? '\n' : '\r')) {
    ++number;
    try {
      const auto fields = words(without_rank(line.substr(0, line.find('#'))));
      for (std::size_t index = 0; index < fields.size(); ++index) {
        auto host = fields[index];
        // What follows the first host is a setting (slots=2, slots = 2), a count, or further hosts.
        if (index > 0 && (contains(host, "=") || host.starts_with(':') || parse_number<int>(host) ||
                          (index + 1 < fields.size() && fields[index + 1].starts_with('=')))) {
          break;
        }
        hosts.add_list(host);
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}:{}: {}", name, number, error.what()));
    }
  }
  auto names = hosts.take();
  if (names.empty()) throw UsageError(fmt::format("{} names no host; put one on each line", name));
  return names;
}

std::string compress_hosts(const std::vector<std::string>& hosts) {
  std::vector<std::string> groups;
  for (std::size_t first = 0; first < hosts.size();) {
    const auto prefix = split_number(hosts[first]).prefix;
    std::vector<std::string> ranges;
    std::size_t next = first;
    while (next < hosts.size()) {
      const auto start = split_number(hosts[next]);
      if (start.prefix != prefix || start.digits.empty()) break;
      std::string last(start.digits);
      for (auto value = *parse_number<std::uint64_t>(start.digits) + 1; ++next < hosts.size(); ++value) {
        const auto expected = fmt::format("{:0{}}", value, start.digits.size());
        if (hosts[next] != fmt::format("{}{}", prefix, expected)) break;
        last = expected;
      }
      ranges.push_back(last == start.digits ? last : fmt::format("{}-{}", start.digits, last));
    }
    groups.push_back(next <= first + 1 ? hosts[first] : fmt::format("{}[{}]", prefix, join(ranges, ",")));
    first = std::max(next, first + 1);
  }
  return join(groups, ",");
}

std::string abridged_hosts(const std::vector<std::string>& hosts) {
  auto text = compress_hosts(hosts);
  if (text.size() <= 48 || hosts.size() <= 3) return text;
  return fmt::format("{} and {} more", compress_hosts({hosts.begin(), hosts.begin() + 3}), hosts.size() - 3);
}

}  // namespace jobtop
