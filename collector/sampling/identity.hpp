// What a process is, from its command line, environment and standard files. Read once for each exec.
#pragma once

#include "collector/kernel/kernel.hpp"
#include "collector/membership/membership.hpp"
#include "common/model/scope.hpp"

namespace jobtop {

struct RankClaim {
  Rank rank = 0;
  RankSource source = RankSource::kNone;
  // Tells this launch from others, in the same words on every node.
  std::string launch;
};

// By the innermost launcher that has left its mark. `stdin_path` gives away a pMatlab rank.
std::optional<RankClaim> claim_rank(std::string_view environment, std::string_view stdin_path);

struct Identity {
  std::shared_ptr<const Program> program = unknown_program();
  // jobtop started it.
  bool is_helper = false;
  bool has_wanted_variables = false;
  JobStep in_job;
  std::optional<RankClaim> claim;
  // Where stdout and stderr go, if to files.
  std::vector<std::string> log_paths;
};

// Can block: run it through BlockingCalls.
// `membership` may be null.
Identity read_identity(const Kernel& kernel, Pid pid, const Membership* membership,
                       const std::vector<Variable>& wanted_variables);

}  // namespace jobtop
