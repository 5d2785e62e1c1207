// One step outwards, by DWARF's call frame information.
#pragma once

#include <functional>

#include "collector/stacks/program_file.hpp"

namespace jobtop {

using WordReader = std::function<std::optional<std::uint64_t>(Address)>;

// The caller's registers; nothing if that takes a register or memory that is not known.
std::optional<Registers> apply_rule(const CallFrameRule& rule, const Registers& registers, const WordReader& word_at);

}  // namespace jobtop
