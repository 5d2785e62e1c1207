#include "collector/stacks/call_frame.hpp"

#include <dwarf.h>

namespace jobtop {
namespace {

using Value = std::optional<std::uint64_t>;

Value combine(unsigned operation, std::uint64_t left, std::uint64_t right) {
  switch (operation) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_and:
      return left & right;
    case DW_OP_shl:
      return left << (right % 64);
    case DW_OP_ge:
      return static_cast<std::int64_t>(left) >= static_cast<std::int64_t>(right) ? 1 : 0;
    default:
      return std::nullopt;
  }
}

// Only the operations that compilers and linkers write into unwind tables.
Value evaluate(const DwarfExpression& expression, const Registers& registers, Value frame_address,
               const WordReader& word_at) {
  // The PLT of x86-64 asks for the program counter under this number.
  constexpr unsigned kInstructionPointer = 16;
  const auto value_of = [&](std::uint64_t number, std::uint64_t offset) -> Value {
    if (!kHasLinkRegister && number == kInstructionPointer) return registers.pc + offset;
    const auto value = number < registers.values.size() ? registers.values[number] : std::nullopt;
    return value ? Value(*value + offset) : std::nullopt;
  };
  std::vector<std::uint64_t> stack;
  const auto pop = [&] {
    const auto top = stack.back();
    stack.pop_back();
    return top;
  };
  for (const auto& [operation, first, second, place] : expression) {
    Value value;
    if (operation == DW_OP_call_frame_cfa) {
      value = frame_address;
    } else if (operation == DW_OP_bregx || operation == DW_OP_regx) {
      value = value_of(first, operation == DW_OP_bregx ? second : 0);
    } else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
      value = value_of(operation - unsigned{DW_OP_breg0}, first);
    } else if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
      value = operation - unsigned{DW_OP_lit0};
    } else if (operation >= DW_OP_const1u && operation <= DW_OP_consts) {
      value = first;
    } else if (stack.empty()) {
      return std::nullopt;
    } else if (operation == DW_OP_drop) {
      pop();
      continue;
    } else if (operation == DW_OP_deref) {
      value = word_at(pop());
    } else if (operation == DW_OP_plus_uconst || operation == DW_OP_stack_value) {
      value = pop() + (operation == DW_OP_plus_uconst ? first : 0);
    } else if (const auto right = pop(); !stack.empty()) {
      value = combine(operation, pop(), right);
    }
    if (!value) return std::nullopt;
    stack.push_back(*value);
  }
  return stack.empty() ? std::nullopt : Value(stack.back());
}

}  // namespace

std::optional<Registers> apply_rule(const CallFrameRule& rule, const Registers& registers, const WordReader& word_at) {
  auto frame_address = evaluate(rule.frame_address, registers, std::nullopt, word_at);
  const auto frame_pointer = registers.values[kFramePointer];
  if (const auto record = rule.saved.find(kFramePointer);
      !frame_address && !registers.values[kStackPointer] && frame_pointer && record != rule.saved.end()) {
    // A frame pointer points to where its predecessor is saved, which the rule gives as a distance.
    if (const auto distance = evaluate(record->second, {}, 0, word_at)) frame_address = *frame_pointer - *distance;
  }
  if (!frame_address) return std::nullopt;
  auto caller = registers;
  for (const auto& [number, expression] : rule.saved) {
    const auto result = evaluate(expression, registers, frame_address, word_at);
    const bool is_value = expression.back().atom == DW_OP_stack_value || expression.back().atom == DW_OP_regx;
    caller.values[number] = !result || is_value ? result : word_at(*result);
  }
  caller.values[kStackPointer] = frame_address;
  if (rule.return_column >= caller.values.size()) return std::nullopt;
  const auto return_address = std::exchange(caller.values[rule.return_column], std::nullopt);
  if (!return_address) return std::nullopt;
  caller.pc = plain_return_address(*return_address);
  return caller;
}

}  // namespace jobtop
