#pragma once

#include "common/model/process.hpp"
#include "common/model/scheduler.hpp"

namespace jobtop {

enum class ScopeKind : std::uint8_t { kUser, kJob, kTree };

// What a scheduler says that a job has on one node, for where no cgroup does.
struct NodeShare {
  // 0 if it does not say.
  std::uint32_t cpus = 0;
  std::optional<Bytes> memory_bytes;
  // As in MemoryLimit.
  std::uint32_t memory_parts = 1;
  bool limits_address_space = false;
};

// Which processes of a node are watched.
struct Scope {
  ScopeKind kind = ScopeKind::kUser;
  // As the nodes know it: one, or one for each component of a heterogeneous job.
  std::vector<std::string> job_ids;
  Pid root = 0;
  // A POSIX extended regular expression over name and command line; empty takes all.
  std::string name_pattern;
  std::vector<Variable> variables;
  SchedulerKind scheduler = SchedulerKind::kNone;
  NodeShare share;
};

}  // namespace jobtop
