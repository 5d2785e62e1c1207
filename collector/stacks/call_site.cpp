#include "collector/stacks/call_site.hpp"

#include <algorithm>

namespace jobtop {
namespace {

std::optional<Address> past_stub(AddressSpace& space, Address target) {
  constexpr std::size_t kStubBytes = 16;
  const auto slot = stub_slot(space.code(target, kStubBytes), target);
  return slot ? space.word_at(*slot) : target;
}

// As in a tail call, or on the way to the part of a function that the compiler has moved away as cold.
bool jumps_into(AddressSpace& space, Address from, AddressRange callee) {
  constexpr std::size_t kMostBytes = 64 * kKiB;
  const auto range = space.function_at(from);
  if (!range) return false;
  const auto targets = jump_targets(space.code(from, std::min<Address>(range->end - from, kMostBytes)), from);
  return std::any_of(targets.begin(), targets.end(), [&](Address target) {
    const bool same_file = space.mapping_at(target) == space.mapping_at(from);
    return !range->contains(target) && same_file && callee.contains(past_stub(space, target).value_or(0));
  });
}

}  // namespace

std::optional<CallSite> call_site_before(AddressSpace& space, Address return_address) {
  if (!space.is_code(return_address - 1)) return std::nullopt;
  for (const auto& call : calls_before(space.code(return_address - kLongestCall, kLongestCall), return_address)) {
    if (call.target && space.is_code(*call.target)) return CallSite{past_stub(space, *call.target)};
    if (!call.target) return CallSite{call.slot ? space.word_at(*call.slot) : std::nullopt};
  }
  return std::nullopt;
}

CallMatch match_call(AddressSpace& space, Address return_address, Address callee) {
  const auto site = call_site_before(space, return_address);
  if (!site) return CallMatch::kNoCall;
  const auto range = space.function_at(callee);
  if (!site->target || !range) return CallMatch::kPossible;
  return range->contains(*site->target) || jumps_into(space, *site->target, *range) ? CallMatch::kCertain
                                                                                    : CallMatch::kOtherFunction;
}

}  // namespace jobtop
