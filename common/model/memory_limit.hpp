#pragma once

#include "common/base/units.hpp"

namespace jobtop {

enum class LimitScope : std::uint8_t { kNode, kJob, kStep, kCgroup };

// What a request for memory is for. The numbers are stored in recordings.
enum class CountedBy : std::uint8_t { kUnknown, kNode, kCpu, kGpu };

// One of the memory limits that a process lives under, and what counts against it.
struct MemoryLimit {
  LimitScope scope = LimitScope::kNode;
  std::string step;
  Bytes limit_bytes = 0;
  Bytes used_bytes = 0;
  // It is asked for by the slot, chunk, CPU or GPU, of which the node has this many.
  std::uint32_t parts = 1;
  // It counts all that is mapped, resident or not.
  bool is_address_space = false;
  // Where the scheduler has several ways.
  CountedBy counted_by = CountedBy::kUnknown;
  // `used_bytes` is from a sum of RSS, which has pages that need no room.
  bool is_estimate = false;

  Bytes headroom() const { return saturating_sub(limit_bytes, used_bytes); }
  Percent used_percent() const { return percent_of(used_bytes, limit_bytes); }
  // "the job's limit", "the node's RAM".
  std::string name() const;
};

}  // namespace jobtop
