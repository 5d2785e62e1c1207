// What findings say of the file system under a file.
#pragma once

#include "common/model/node.hpp"

namespace jobtop {

// " The file system is /scratch (lustre), whose servers take 12 ms a request."; empty if that is not known.
std::string describe_storage(const NodeState& node, std::string_view path);
// A sentence with a space before it; empty unless the file is on a server and the node has a disk to offer.
std::string advise_local_scratch(const NodeState& node, std::string_view path);

}  // namespace jobtop
