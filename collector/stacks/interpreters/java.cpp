// Java's frames, interpreted and compiled, from a copy of the thread's stack.
#include "collector/stacks/interpreters/interpreter.hpp"
#include "collector/stacks/interpreters/java_code.hpp"
#include "collector/stacks/interpreters/java_methods.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// How many bytes below its frame pointer an interpreted frame keeps each of these.
constexpr Address kCallersStackPointer = 8;
constexpr Address kInterpretedMethod = 24;
constexpr Address kBytecodePointer = kHasLinkRegister ? 72 : 64;
// The innermost frame has that pointer in r13 or x22.
constexpr unsigned kBytecodeRegister = kHasLinkRegister ? 22 : 13;

class Java : public Interpreter {
 public:
  Java(const AddressSpace& space, HotspotTables tables, int version)
      : memory_(space.tid()),
        tables_(std::move(tables)),
        version_(version),
        entry_(memory_.at(tables_("StubRoutines::_call_stub_return_address"))) {}

  std::optional<GeneratedFrame> step(const Registers& registers, bool is_innermost, const WordReader& word_at) override;

 private:
  void add_scope(const JavaScope& scope, GeneratedFrame& frame);
  std::optional<Registers> checked_caller(std::optional<Address> pc, Address stack_pointer,
                                          std::optional<Address> frame_pointer);
  GeneratedFrame step_interpreted(const Registers& registers, bool is_innermost, const WordReader& word_at);
  std::optional<Registers> caller_of_compiled(const CodeBlob& blob, const Registers& registers, bool is_innermost,
                                              const WordReader& word_at);

  ProcessMemory memory_;
  HotspotTables tables_;
  int version_;
  // Where the methods return to that the JVM itself has called.
  Address entry_;
  JavaMethods methods_{memory_, tables_};
  JavaCode code_{memory_, tables_, version_};
  std::map<Address, std::pair<const CodeBlob*, std::vector<ScriptFrameId>>> named_;
};

void Java::add_scope(const JavaScope& scope, GeneratedFrame& frame) {
  const auto* method = methods_.at(scope.method);
  auto named = method != nullptr ? method->frame : gap_frame();
  if (method != nullptr && scope.index) named.line = java_line({method->lines, version_}, *scope.index);
  if (method != nullptr && scope.other_index &&
      java_line({method->lines, version_}, *scope.other_index) != named.line) {
    named.line = 0;
  }
  frame.frames.insert(frame.frames.begin(), add_frame(std::move(named)));
}

// Compiled code has a record of each address that a call returns to.
std::optional<Registers> Java::checked_caller(std::optional<Address> pc, Address stack_pointer,
                                              std::optional<Address> frame_pointer) {
  Registers caller{.pc = plain_return_address(pc.value_or(0))};
  const auto* blob = code_.blob_at(caller.pc);
  if (blob == nullptr) return std::nullopt;
  const bool is_call =
      blob->kind != CodeBlob::Kind::kMethod || blob->points.contains(static_cast<std::int64_t>(caller.pc - blob->code));
  caller.values[kStackPointer] = stack_pointer;
  caller.values[kFramePointer] = frame_pointer;
  return is_call ? std::optional(caller) : std::nullopt;
}

GeneratedFrame Java::step_interpreted(const Registers& registers, bool is_innermost, const WordReader& word_at) {
  GeneratedFrame frame;
  const auto base = registers.values[kFramePointer].value_or(0);
  const auto address = base > registers.values[kStackPointer] ? word_at(base - kInterpretedMethod).value_or(0) : 0;
  const auto* method = methods_.at(address);
  if (method == nullptr) return frame;
  const auto position =
      (is_innermost ? registers.values[kBytecodeRegister] : word_at(base - kBytecodePointer)).value_or(0);
  add_scope(
      {address, method->bytecode.contains(position) ? std::optional<std::uint32_t>(position - method->bytecode.start)
                                                    : std::nullopt},
      frame);
  frame.caller = checked_caller(word_at(base + 8), word_at(base - kCallersStackPointer).value_or(0), word_at(base));
  return frame;
}

std::optional<Registers> Java::caller_of_compiled(const CodeBlob& blob, const Registers& registers, bool is_innermost,
                                                  const WordReader& word_at) {
  // From where the frame is taken down to the return, on x86-64.
  constexpr std::size_t kEpilogueBytes = 15;
  const auto top = registers.values[kStackPointer].value_or(0);
  const auto base = registers.values[kFramePointer];
  const bool is_being_built =
      is_innermost && blob.kind == CodeBlob::Kind::kMethod && registers.pc < blob.frame_is_whole_at;
  if (is_innermost && kHasLinkRegister && blob.frame_bytes == 0) {
    return checked_caller(link_register(registers), top, base);
  }
  if (is_innermost && !kHasLinkRegister &&
      (is_being_built || blob.frame_bytes == 0 || contains(memory_.read(registers.pc, kEpilogueBytes), "\xc3"))) {
    // The return address is then on top, or under the caller's frame pointer.
    if (auto caller = checked_caller(word_at(top), top + 8, base)) return caller;
    if (auto caller = checked_caller(word_at(top + 8), top + 16, word_at(top))) return caller;
  }
  if (is_being_built) return std::nullopt;
  // A stub whose frame has no stated size keeps a frame pointer.
  const auto end = blob.frame_bytes > 0 ? top + blob.frame_bytes : base.value_or(0) + 16;
  return checked_caller(word_at(end - 8), end, word_at(end - 16));
}

std::optional<GeneratedFrame> Java::step(const Registers& registers, bool is_innermost, const WordReader& word_at) {
  if (!code_.covers(registers.pc)) return std::nullopt;
  if (registers.pc == entry_) return GeneratedFrame{.is_outermost = true};
  const auto* blob = code_.blob_at(registers.pc);
  if (blob == nullptr) return GeneratedFrame();
  if (blob->kind == CodeBlob::Kind::kInterpreter) return step_interpreted(registers, is_innermost, word_at);
  GeneratedFrame frame{.caller = caller_of_compiled(*blob, registers, is_innermost, word_at)};
  if (blob->kind != CodeBlob::Kind::kMethod) return frame;
  auto& [named_blob, frames] = named_[registers.pc];
  if (std::exchange(named_blob, blob) != blob) {
    for (const auto& scope : code_.scopes_at(*blob, registers.pc)) add_scope(scope, frame);
    frames = frame.frames;
  }
  frame.frames = frames;
  return frame;
}

}  // namespace

std::unique_ptr<Interpreter> open_java(AddressSpace& space, const Mapping& library, std::string& problem) {
  constexpr int kOldestJava = 11;
  if (!base_name(library.path).starts_with("libjvm")) return nullptr;
  HotspotTables tables(space, library);
  const auto version = ProcessMemory(space.tid()).at<int>(tables("Abstract_VM_Version::_vm_major_version"));
  // Java 8 calls its JVM 25, but has only one heap of code.
  if (version < kOldestJava || !tables.has("CodeCache::_heaps")) {
    problem = unreadable_functions("Java", "it is not HotSpot 11 or later; jstack PID shows them");
    return nullptr;
  }
  return std::make_unique<Java>(space, std::move(tables), version);
}

}  // namespace jobtop
