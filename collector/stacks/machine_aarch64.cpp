#if defined(__aarch64__)

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <boost/endian/conversion.hpp>

#include "collector/stacks/machine.hpp"

namespace jobtop {
namespace {

// x0 to x30, sp and pc, in the order of DWARF, perf and ptrace alike.
constexpr std::size_t kRegisterCount = 33;

std::uint32_t instruction_at(std::string_view code, std::size_t at) {
  return at + 4 <= code.size() ? boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(&code[at])) : 0;
}

Address sign_extended(std::uint64_t field, unsigned bits) {
  return static_cast<Address>(static_cast<std::int64_t>(field << (64 - bits)) >> (64 - bits));
}

// Of B and BL.
Address branch_target(std::uint32_t instruction, Address address) {
  return address + sign_extended(instruction, 26) * 4;
}

}  // namespace

std::uint64_t perf_register_mask() { return (std::uint64_t{1} << kRegisterCount) - 1; }

Registers registers_from_perf(std::span<const std::uint64_t> sampled) {
  Registers registers{.pc = sampled[kRegisterCount - 1]};
  std::copy_n(sampled.begin(), registers.values.size(), registers.values.begin());
  return registers;
}

// Here the kernel has settled the fate of an interrupted call before the stop.
std::optional<Registers> registers_of_stopped_thread(Pid tid) {
  std::array<std::uint64_t, kRegisterCount + 1> held{};
  iovec buffer{held.data(), sizeof held};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &buffer) != 0) return std::nullopt;
  return registers_from_perf(held);
}

Address plain_return_address(std::uint64_t saved) { return saved & ((std::uint64_t{1} << 48U) - 1); }

std::vector<Branch> calls_before(std::string_view code, Address return_address) {
  if (code.size() < 4 || return_address % 4 != 0) return {};
  const auto instruction = instruction_at(code, code.size() - 4);
  if (instruction >> 26U == 0x25) return {{.target = branch_target(instruction, return_address - 4)}};
  // BLR, with or without authentication.
  return std::vector<Branch>((instruction & 0xFEFFF000U) == 0xD63F0000 ? 1 : 0);
}

// adrp x16, PAGE; ldr x17, [x16, OFFSET]
std::optional<Address> stub_slot(std::string_view code, Address address) {
  constexpr std::uint32_t kLandingPad = 0xD503245F;
  const std::size_t start = instruction_at(code, 0) == kLandingPad ? 4 : 0;
  const auto page = instruction_at(code, start);
  const auto load = instruction_at(code, start + 4);
  if ((page & 0x9F00001FU) != 0x90000010 || (load & 0xFFC003FFU) != 0xF9400211) return std::nullopt;
  const auto pages = sign_extended(((page >> 5U) << 2U) | ((page >> 29U) & 3U), 21);
  return (((address + start) >> 12U) + pages) * 4096 + ((load >> 10U) & 0xFFFU) * 8;
}

std::vector<Address> jump_targets(std::string_view code, Address address) {
  std::vector<Address> targets;
  for (std::size_t at = 0; at < code.size(); at += 4) {
    const auto instruction = instruction_at(code, at);
    if (instruction >> 26U == 0x05) targets.push_back(branch_target(instruction, address + at));
  }
  return targets;
}

// The frame record lies at the bottom of a frame.
std::optional<std::size_t> least_frame_bytes(std::string_view /*code*/) { return std::nullopt; }

// mov x8, #__NR_rt_sigreturn; svc #0. Below the registers lie a siginfo, the head of a ucontext and a fault address.
std::optional<std::size_t> signal_context_offset(std::string_view code) {
  if (instruction_at(code, 0) != 0xD2801168 || instruction_at(code, 4) != 0xD4000001) return std::nullopt;
  return 128 + 176 + 8;
}

}  // namespace jobtop

#endif
