// What unwinding must know of the processor: its registers, and the few instructions that call and jump.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "common/model/process.hpp"

namespace jobtop {

using Address = std::uint64_t;

#if defined(__aarch64__)
inline constexpr unsigned kFramePointer = 29;
inline constexpr unsigned kStackPointer = 31;
// A call leaves its return address in a register, so a function that calls no other has it nowhere in memory.
inline constexpr bool kHasLinkRegister = true;
#else
inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr bool kHasLinkRegister = false;
#endif

#if defined(__aarch64__) || defined(__x86_64__)
inline constexpr bool kCanUnwind = true;
#else
inline constexpr bool kCanUnwind = false;
#endif

struct Registers {
  Address pc = 0;
  // By DWARF number. Of a blocked thread the kernel tells only the stack pointer.
  std::array<std::optional<std::uint64_t>, 32> values;
};

// The registers to ask a perf event for, and its answer as Registers.
std::uint64_t perf_register_mask();
Registers registers_from_perf(std::span<const std::uint64_t> sampled);
// Of a thread in a ptrace stop. A call that the stop has made fail with EINTR is set to start again, where possible.
std::optional<Registers> registers_of_stopped_thread(Pid tid);

// Without the bits in which ARM signs a return address.
Address plain_return_address(std::uint64_t saved);

// Of a thread whose pc is in the C library: whether it has just come back from the kernel. ARM does not show that, so
// there every such thread counts.
inline bool is_back_from_kernel(const Registers& registers) {
  // The syscall instruction leaves its return address in rcx.
  constexpr Address kMostWrapperBytes = 64;
  return kHasLinkRegister || registers.pc - registers.values[2].value_or(0) < kMostWrapperBytes;
}
// That call's first argument, from rdi. On ARM the result has replaced it.
inline std::optional<std::uint64_t> first_argument(const Registers& registers) {
  return kHasLinkRegister ? std::nullopt : registers.values[5];
}
// The first or second, at the start of a function: rdi and rsi, or x0 and x1.
inline std::optional<std::uint64_t> argument_at_entry(const Registers& registers, unsigned index) {
  return registers.values.at(kHasLinkRegister ? index : 5 - index);
}
inline std::optional<Address> link_register(const Registers& registers) {
  return kHasLinkRegister ? registers.values[30] : std::nullopt;
}

struct Branch {
  // Neither is set for a branch through a register.
  std::optional<Address> target;
  // Where the target is kept, as in a PLT.
  std::optional<Address> slot;
};

inline constexpr std::size_t kLongestCall = 8;
// The ways to read the end of `code`, which lies just before `return_address`, as a call; the likeliest first.
std::vector<Branch> calls_before(std::string_view code, Address return_address);
// The slot through which the PLT entry at `address` jumps; nothing if it is none.
std::optional<Address> stub_slot(std::string_view code, Address address);
// Every direct jump that `code` may hold. Instructions are not told apart, so some are imaginary.
std::vector<Address> jump_targets(std::string_view code, Address address);
// The least distance from the stack pointer to the frame pointer; nothing unless a function's first instructions tell.
std::optional<std::size_t> least_frame_bytes(std::string_view code);
// For a signal trampoline without unwind tables: how far above the stack pointer the registers and then the pc lie.
std::optional<std::size_t> signal_context_offset(std::string_view code);

}  // namespace jobtop
