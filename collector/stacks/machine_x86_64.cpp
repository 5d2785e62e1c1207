// Also compiled for processors that cannot be unwound, where nothing calls it.
#if !defined(__aarch64__)

#include <sys/ptrace.h>
#include <sys/user.h>

#include <boost/endian/conversion.hpp>
#include <cerrno>

#include "collector/stacks/machine.hpp"

namespace jobtop {
namespace {

unsigned byte_at(std::string_view code, std::size_t at) { return static_cast<unsigned char>(code[at]); }

// Displacements are signed, and count from the end of their instruction.
Address displaced(Address end, std::string_view code, std::size_t at) {
  const std::int64_t distance = boost::endian::load_little_s32(reinterpret_cast<const unsigned char*>(&code[at]));
  return end + static_cast<Address>(distance);
}

bool skip(std::string_view& code, std::string_view prefix) {
  if (!code.starts_with(prefix)) return false;
  code.remove_prefix(prefix.size());
  return true;
}

constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa";

// Of an instruction with opcode FF and this ModRM byte, followed by `next`.
std::size_t indirect_length(unsigned modrm, unsigned next) {
  const auto mode = modrm >> 6U;
  const bool has_index = mode != 3 && (modrm & 7U) == 4;
  const bool is_absolute = mode == 0 && ((has_index ? next : modrm) & 7U) == 5;
  return (has_index ? 3U : 2U) + (mode == 1 ? 1U : mode == 2 || is_absolute ? 4U : 0U);
}

}  // namespace

// ax, bx, cx, dx, si, di, bp, sp and ip; then r8 to r15.
std::uint64_t perf_register_mask() { return 0xFF01FF; }

Registers registers_from_perf(std::span<const std::uint64_t> sampled) {
  Registers registers{.pc = sampled[8]};
  constexpr std::array<std::size_t, 16> kPlaces{0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16};
  for (std::size_t number = 0; number < kPlaces.size(); ++number) registers.values[number] = sampled[kPlaces[number]];
  return registers;
}

std::optional<Registers> registers_of_stopped_thread([[maybe_unused]] Pid tid) {
#if defined(__x86_64__)
  // The kernel's own ERESTARTNOHAND: start again, unless a signal handler runs.
  constexpr long long kRestart = -514;
  user_regs_struct held{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &held) != 0) return std::nullopt;
  if (static_cast<long long>(held.orig_rax) >= 0 && static_cast<long long>(held.rax) == -EINTR) {
    ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rax), kRestart);
  }
  return Registers{held.rip,
                   {held.rax, held.rdx, held.rcx, held.rbx, held.rsi, held.rdi, held.rbp, held.rsp, held.r8, held.r9,
                    held.r10, held.r11, held.r12, held.r13, held.r14, held.r15}};
#else
  return std::nullopt;
#endif
}

Address plain_return_address(std::uint64_t saved) { return saved; }

std::vector<Branch> calls_before(std::string_view code, Address return_address) {
  std::vector<Branch> calls;
  if (code.size() < kLongestCall) return calls;
  const auto end = code.size();
  if (byte_at(code, end - 5) == 0xE8) calls.push_back({.target = displaced(return_address, code, end - 4)});
  if (code.substr(end - 6, 2) == "\xff\x15") calls.push_back({.slot = displaced(return_address, code, end - 4)});
  for (std::size_t length = 2; length < kLongestCall; ++length) {
    const auto modrm = byte_at(code, end - length + 1);
    if (byte_at(code, end - length) == 0xFF && (modrm & 0x38U) == 0x10 &&
        indirect_length(modrm, length > 2 ? byte_at(code, end - length + 2) : 0) == length) {
      calls.emplace_back();
    }
  }
  return calls;
}

std::optional<Address> stub_slot(std::string_view code, Address address) {
  const auto size = code.size();
  skip(code, kEndBranch);
  skip(code, "\xf2");
  if (!skip(code, "\xff\x25") || code.size() < 4) return std::nullopt;
  return displaced(address + (size - code.size()) + 4, code, 0);
}

std::vector<Address> jump_targets(std::string_view code, Address address) {
  std::vector<Address> targets;
  for (std::size_t at = 0; at + 2 <= code.size(); ++at) {
    const auto opcode = byte_at(code, at);
    const bool is_conditional = at > 0 && byte_at(code, at - 1) == 0x0F && opcode >> 4U == 8;
    if (opcode == 0xEB) targets.push_back(address + at + 2 + static_cast<Address>(static_cast<int8_t>(code[at + 1])));
    if ((opcode == 0xE9 || is_conditional) && at + 5 <= code.size()) {
      targets.push_back(displaced(address + at + 5, code, at + 1));
    }
  }
  return targets;
}

std::optional<std::size_t> least_frame_bytes(std::string_view code) {
  skip(code, kEndBranch);
  // push %rbp; mov %rsp,%rbp; then more pushes, and sub $N,%rsp.
  if (!skip(code, "\x55\x48\x89\xe5")) return std::nullopt;
  std::size_t bytes = 0;
  while (skip(code, "\x41\x57") || skip(code, "\x41\x56") || skip(code, "\x41\x55") || skip(code, "\x41\x54") ||
         skip(code, "\x53")) {
    bytes += 8;
  }
  if (code.size() < 7) return bytes;
  if (skip(code, "\x48\x83\xec")) return bytes + (byte_at(code, 0) < 0x80 ? byte_at(code, 0) : 0);
  if (skip(code, "\x48\x83\xc4\x80")) return bytes + 0x80;
  return skip(code, "\x48\x81\xec") ? bytes + displaced(0, code, 0) : bytes;
}

// glibc's trampoline has unwind tables.
std::optional<std::size_t> signal_context_offset(std::string_view /*code*/) { return std::nullopt; }

}  // namespace jobtop

#endif
