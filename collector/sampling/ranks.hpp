#pragma once

#include "collector/sampling/identity.hpp"
#include "common/model/node.hpp"

namespace jobtop {

// Sets rank, rank_source, world and leads_rank. `claims` holds what each process's own environment says, in the order
// of node.processes; null where it says nothing.
void assign_ranks(NodeState& node, const std::vector<const RankClaim*>& claims);

}  // namespace jobtop
