#include "common/base/id_set.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "common/base/strings.hpp"

namespace jobtop {

IdSet::IdSet(std::initializer_list<Id> ids) {
  for (const Id id : ids) insert(id);
}

IdSet IdSet::span(Id first, Id last) {
  IdSet set;
  set.insert(Range{first, last});
  return set;
}

std::optional<IdSet> IdSet::parse(std::string_view list) {
  IdSet set;
  list = trim(list);
  if (list.empty()) return set;
  for (const auto piece : split(list, ',')) {
    const auto dash = piece.find('-');
    const auto first = parse_number<Id>(trim(piece.substr(0, dash)));
    const auto last = dash == std::string_view::npos ? first : parse_number<Id>(trim(piece.substr(dash + 1)));
    if (!first || !last || *first > *last || *last > kMaxId) return std::nullopt;
    set.insert(Range{*first, *last});
  }
  return set;
}

IdSet IdSet::of_ranges(std::vector<Range> ranges) {
  std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.first < b.first; });
  IdSet set;
  for (const Range range : ranges) set.insert(range);
  return set;
}

void IdSet::insert(Range range) {
  auto first = std::partition_point(ranges_.begin(), ranges_.end(),
                                    [&](const Range& held) { return held.last + 1 < range.first; });
  auto last = first;
  for (; last != ranges_.end() && last->first <= range.last + 1; ++last) {
    range = {std::min(range.first, last->first), std::max(range.last, last->last)};
  }
  if (first == last) {
    ranges_.insert(first, range);
  } else {
    *first = range;
    ranges_.erase(first + 1, last);
  }
}

IdSet& IdSet::operator|=(const IdSet& other) {
  for (const Range range : other.ranges_) insert(range);
  return *this;
}

IdSet IdSet::operator&(const IdSet& other) const {
  IdSet both;
  auto ours = ranges_.begin();
  auto theirs = other.ranges_.begin();
  while (ours != ranges_.end() && theirs != other.ranges_.end()) {
    const Range overlap{std::max(ours->first, theirs->first), std::min(ours->last, theirs->last)};
    if (overlap.first <= overlap.last) both.ranges_.push_back(overlap);
    if (ours->last < theirs->last) {
      ++ours;
    } else {
      ++theirs;
    }
  }
  return both;
}

IdSet IdSet::operator-(const IdSet& other) const {
  IdSet complement;
  Id next = 0;
  for (const Range range : other.ranges_) {
    if (range.first > next) complement.ranges_.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= kMaxId) complement.ranges_.push_back({next, kMaxId});
  return *this & complement;
}

bool IdSet::operator<(const IdSet& other) const {
  return std::lexicographical_compare(
      ranges_.begin(), ranges_.end(), other.ranges_.begin(), other.ranges_.end(),
      [](const Range& a, const Range& b) { return std::tie(a.first, a.last) < std::tie(b.first, b.last); });
}

std::size_t IdSet::size() const {
  std::size_t count = 0;
  for (const Range range : ranges_) count += range.last - range.first + 1;
  return count;
}

bool IdSet::contains(Id id) const {
  const auto range = std::partition_point(ranges_.begin(), ranges_.end(), [&](const Range& r) { return r.last < id; });
  return range != ranges_.end() && range->first <= id;
}

bool IdSet::contains(const IdSet& other) const {
  auto ours = ranges_.begin();
  for (const Range range : other.ranges_) {
    while (ours != ranges_.end() && ours->last < range.first) ++ours;
    if (ours == ranges_.end() || ours->first > range.first || ours->last < range.last) return false;
  }
  return true;
}

std::vector<IdSet::Id> IdSet::ids() const {
  std::vector<Id> all;
  for (const Range range : ranges_) {
    for (Id id = range.first; id <= range.last; ++id) all.push_back(id);
  }
  return all;
}

std::string IdSet::to_string() const {
  std::string text;
  for (const Range range : ranges_) {
    if (!text.empty()) text += ',';
    text += std::to_string(range.first);
    if (range.last != range.first) text += '-' + std::to_string(range.last);
  }
  return text;
}

std::string IdSet::abridged() const {
  constexpr std::ptrdiff_t kShown = 6;
  if (std::ssize(ranges_) <= kShown) return to_string();
  IdSet head;
  head.ranges_.assign(ranges_.begin(), ranges_.begin() + kShown - 2);
  return fmt::format("{},... ({} in all)", head.to_string(), size());
}

}  // namespace jobtop
