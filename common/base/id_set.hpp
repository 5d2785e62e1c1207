#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobtop {

// A set of CPU, core or rank numbers, kept as sorted ranges. A mask is nearly always one or two ranges, which need no
// allocation, whatever the size of the machine.
class IdSet {
 public:
  using Id = std::uint32_t;
  struct Range {
    Id first = 0;
    Id last = 0;
    bool operator==(const Range&) const = default;
  };
  using Ranges = boost::container::small_vector<Range, 2>;
  static constexpr Id kMaxId = (1U << 24) - 1;

  IdSet() = default;
  IdSet(std::initializer_list<Id> ids);
  static IdSet span(Id first, Id last);
  // In any order. Far quicker than inserting very many one by one.
  static IdSet of_ranges(std::vector<Range> ranges);
  // The kernel's list form, "0-3,8". Nothing if malformed or past kMaxId.
  static std::optional<IdSet> parse(std::string_view list);

  void insert(Id id) { insert(Range{id, id}); }
  void insert(Range range);
  IdSet& operator|=(const IdSet& other);
  IdSet operator&(const IdSet& other) const;
  IdSet operator-(const IdSet& other) const;
  bool operator==(const IdSet& other) const { return ranges_ == other.ranges_; }
  // An arbitrary order, for use as a key.
  bool operator<(const IdSet& other) const;

  bool empty() const { return ranges_.empty(); }
  std::size_t size() const;
  Id front() const { return ranges_.front().first; }
  bool contains(Id id) const;
  bool contains(const IdSet& other) const;
  bool intersects(const IdSet& other) const { return !(*this & other).empty(); }
  const Ranges& ranges() const { return ranges_; }
  std::vector<Id> ids() const;
  std::string to_string() const;
  // For sentences: at most a few ranges, then how many ids there are.
  std::string abridged() const;

 private:
  Ranges ranges_;
};

using CpuSet = IdSet;
using RankSet = IdSet;

}  // namespace jobtop
