// Ranks that the mpiexec of Cray's PALS has started.

#include <fmt/format.h>

#include "common/advice/launchers.hpp"

namespace jobtop {

// With that binding, the depth counts cores and not hyperthreads.
std::string bind_with_pals(const Confinement& given) {
  return fmt::format("Use {}mpiexec --depth {} --cpu-bind core ...", given.thread_limit(), given.cores_for_each());
}

}  // namespace jobtop
