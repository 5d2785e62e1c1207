#pragma once

#include "collector/kernel/kernel.hpp"

namespace jobtop {

// What this node allows, for `jobtop doctor`: a line for each check, starting with "ok", "note" or "problem".
std::string check_node(Kernel& kernel, const std::string& debugger);

}  // namespace jobtop
