// A program's symbols, read in one pass and without keeping any. Reading a file can block.
#pragma once

#include <functional>
#include <set>

#include "collector/stacks/address_space.hpp"

namespace jobtop {

// Where the process's file for `mapping` can be opened; empty if it cannot.
std::string path_of_mapping(Pid pid, const Mapping& mapping);

// Calls `visit` with each function's place in the file, as mappings count it. One that is only imported has none.
void for_each_function(const std::string& path,
                       const std::function<void(std::string_view name, AddressRange place)>& visit);

// The functions at those places in the file; one without a symbol is left out.
std::map<Address, std::string> name_places(const std::string& path, const std::set<Address>& places);

}  // namespace jobtop
