// A program's symbols, read in one pass and without keeping any. Reading a file can block.
#pragma once

#include <functional>
#include <set>

#include "collector/kernel/kernel.hpp"
#include "collector/stacks/address_space.hpp"
#include "collector/stacks/symbol_table.hpp"

namespace jobtop {

// The process's file for `mapping`; invalid if it cannot be opened.
Descriptor open_mapping(const Kernel& kernel, Pid pid, const Mapping& mapping);
// Calls `visit` with each function's place in the file, as mappings count it. One that is only imported has none.
void for_each_function(const Descriptor& file,
                       const std::function<void(std::string_view name, AddressRange place)>& visit,
                       SymbolTable::Which which = SymbolTable::Which::kAll);

// The functions at those places in the file; one without a symbol is left out.
std::map<Address, std::string> name_places(const Descriptor& file, const std::set<Address>& places);

}  // namespace jobtop
