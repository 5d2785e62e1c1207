#include "common/model/memory_limit.hpp"

namespace jobtop {

std::string MemoryLimit::name() const {
  switch (scope) {
    case LimitScope::kJob:
      return is_address_space ? "the job's limit on address space" : "the job's limit";
    case LimitScope::kStep:
      return "the limit of step " + step;
    case LimitScope::kCgroup:
      return "the cgroup's limit";
    case LimitScope::kNode:
      break;
  }
  return "the node's RAM";
}

}  // namespace jobtop
