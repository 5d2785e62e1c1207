// Whether a word on a stack can be the return address of a given function. Stacks are littered with stale ones.
#pragma once

#include "collector/stacks/address_space.hpp"

namespace jobtop {

struct CallSite {
  // Past any PLT entry; nothing for a call through a pointer.
  std::optional<Address> target;
};
// Nothing if no call precedes `return_address`.
std::optional<CallSite> call_site_before(AddressSpace& space, Address return_address);

enum class CallMatch : std::uint8_t {
  kNoCall,
  // Tail calls in a row can look like this too.
  kOtherFunction,
  kPossible,
  kCertain,
};
// `callee` is any address within the function.
CallMatch match_call(AddressSpace& space, Address return_address, Address callee);

}  // namespace jobtop
