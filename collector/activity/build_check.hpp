// Whether the code in which a process spends its time was built to be slow.
#pragma once

#include <map>
#include <optional>

#include "collector/stacks/address_space.hpp"
#include "common/model/doing.hpp"

namespace jobtop {

// `compiler` is as in DW_AT_producer. Only GCC records its options there unasked. `option` is set to the one at fault.
BuildFault fault_of_options(std::string_view compiler, std::string& option);

// `hot` has the share of a thread's time at each address. Nothing unless most of it is in such code.
std::optional<SlowBuild> find_slow_build(AddressSpace& space, const std::map<Address, double>& hot);

}  // namespace jobtop
