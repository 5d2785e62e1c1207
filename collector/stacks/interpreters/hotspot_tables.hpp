// The tables in which the HotSpot JVM describes its own records, for its debuggers.
#pragma once

#include <map>
#include <string>

#include "collector/stacks/address_space.hpp"

namespace jobtop {

class HotspotTables {
 public:
  // Empty if the library exports no tables.
  HotspotTables(AddressSpace& space, const Mapping& library);

  bool empty() const { return values_.empty(); }

  // Names are as "Method::_constMethod" for a member's offset or a static's address, and "Method" for a size.
  bool has(std::string_view name) const { return values_.contains(name); }

  // Members move between classes from one version to the next, so this takes the first name that is there. 0 if none
  // is.
  Address operator()(std::string_view name, std::string_view other_name = "") const;

 private:
  std::map<std::string, Address, std::less<>> values_;
};

}  // namespace jobtop
