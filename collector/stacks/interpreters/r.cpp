// R's calls, from its list of contexts. R keeps no lines unless it is told to, so they have only names.
#include <fmt/format.h>

#include <algorithm>
#include <csetjmp>

#include "collector/kernel/kernel.hpp"
#include "collector/stacks/interpreters/interpreter.hpp"
#include "collector/stacks/interpreters/process_memory.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// The start of a context. The size of its jump buffer differs between processors, and is the same as ours.
struct RContext {
  Address next;
  int flags;
  sigjmp_buf jump;
  int stack_top;
  int depth;
  Address arguments;
  Address function;
  Address parent_environment;
  Address call;
};

// An object from R 3.5 on, unless it is a vector. The words of a pair are its head, tail and tag; of a symbol, its name
// first; of a closure, its environment last; and of an environment, its variables, its parent and its hash table.
struct RObject {
  std::uint64_t header;
  std::array<Address, 3> unused;
  std::array<Address, 3> words;

  enum Type : std::uint8_t { kNull = 0, kSymbol = 1, kPair = 2, kClosure = 3, kEnvironment = 4, kCall = 6, kOther };
  bool is(Type type) const { return (header & 31U) == type; }
};
constexpr Address kVectorLength = 32;
constexpr Address kVectorData = 48;

class RInterpreter : public Interpreter {
 public:
  RInterpreter(const AddressSpace& space, Address contexts, Address global, Address base_namespace);

  std::optional<ScriptCalls> read_calls(Pid tid) override;
  NamedCalls name_calls(Pid tid, const ScriptCalls& calls) override;

 private:
  RObject object_at(Address address) const { return memory_.at<RObject>(address); }
  std::string symbol_name(Address symbol) const;
  std::string called_name(Address head) const;
  bool is_users(Address closure) const;
  std::string global_name(Address closure) const;

  ProcessMemory memory_;
  Pid pid_;
  Address contexts_;
  Address global_;
  Address base_namespace_;
  std::string script_;
  LinkedRecords records_;
  std::map<std::pair<Address, Address>, ScriptFrameId> named_;
};

RInterpreter::RInterpreter(const AddressSpace& space, Address contexts, Address global, Address base_namespace)
    : memory_(space.tid()),
      pid_(space.pid()),
      contexts_(contexts),
      global_(memory_.at(global)),
      base_namespace_(memory_.at(base_namespace)) {
  const auto command = Kernel().read_slowly(process_path(pid_, "cmdline"), 4 * kKiB).value_or("");
  script_ = base_name(value_after(command, "--file=", std::string_view("\0", 1)));
}

std::optional<ScriptCalls> RInterpreter::read_calls(Pid tid) {
  constexpr int kIsFunction = 4;
  if (tid != pid_) return ScriptCalls();
  ScriptCalls calls;
  auto address = memory_.at(contexts_);
  records_.refresh(memory_, sizeof(RContext));
  while (address != 0 && calls.size() < kMostScriptCalls) {
    const auto record = records_.take(memory_, address);
    if (record.empty()) return std::nullopt;
    const auto context = field_of<RContext>(record, 0);
    if ((context.flags & kIsFunction) != 0) calls.push_back({context.function, context.call});
    address = context.next;
  }
  // The top level.
  if (address == 0) calls.emplace_back();
  std::reverse(calls.begin(), calls.end());
  return calls;
}

std::string RInterpreter::symbol_name(Address symbol) const {
  constexpr std::size_t kMostBytes = 256;
  const auto object = object_at(symbol);
  if (!object.is(RObject::kSymbol)) return "";
  return memory_.read(object.words[0] + kVectorData,
                      std::min<std::size_t>(memory_.at(object.words[0] + kVectorLength), kMostBytes));
}

// A function is called by a name, or as in stats::lm and model$fit.
std::string RInterpreter::called_name(Address head) const {
  const auto object = object_at(head);
  if (!object.is(RObject::kCall)) return symbol_name(head);
  const auto joint = symbol_name(object.words[0]);
  const auto operands = object_at(object.words[1]);
  if (!is_one_of(joint, {"::", ":::", "$"})) return "";
  return symbol_name(operands.words[0]) + joint + symbol_name(object_at(operands.words[1]).words[0]);
}

// A package's functions find R's base before the user's variables.
bool RInterpreter::is_users(Address closure) const {
  constexpr int kMostParents = 100;
  auto environment = object_at(closure).words[2];
  for (int count = 0; count < kMostParents && environment != global_ && environment != base_namespace_; ++count) {
    environment = object_at(environment).words[1];
  }
  return environment == global_;
}

std::string RInterpreter::global_name(Address closure) const {
  constexpr std::size_t kMostVariables = 4096;
  const auto table = object_at(global_).words[2];
  const auto buckets = memory_.read(
      table + kVectorData, std::min<std::size_t>(memory_.at(table + kVectorLength), kMostVariables) * sizeof(Address));
  std::size_t count = 0;
  for (std::size_t at = 0; at < buckets.size(); at += sizeof(Address)) {
    for (auto pair = object_at(field_of(buckets, at)); pair.is(RObject::kPair) && ++count < kMostVariables;
         pair = object_at(pair.words[1])) {
      if (pair.words[0] == closure) return symbol_name(pair.words[2]);
    }
  }
  return "";
}

NamedCalls RInterpreter::name_calls(Pid /*tid*/, const ScriptCalls& calls) {
  NamedCalls named;
  if (calls.front().code != 0) named.frames.push_back(add_frame(gap_frame()));
  for (const auto& [closure, call] : calls) {
    auto& id = named_[{closure, call}];
    if (id == 0 && closure == 0) id = add_frame({std::string(kTopLevel), "<R>", 0, script_, 0, FrameOrigin::kUser});
    if (id == 0) {
      if (!object_at(closure).is(RObject::kClosure) || !object_at(call).is(RObject::kCall)) return {};
      const bool is_own = is_users(closure);
      // lapply calls every function FUN.
      auto name = is_own ? global_name(closure) : "";
      if (name.empty()) name = called_name(object_at(call).words[0]);
      if (name.empty() || (is_own && name == "FUN")) name = "<anonymous>";
      id = add_frame({name, "<R>", 0, "", 0, is_own ? FrameOrigin::kUser : FrameOrigin::kPackage});
    }
    named.frames.push_back(id);
  }
  return named;
}

}  // namespace

std::unique_ptr<Interpreter> open_r(AddressSpace& space, const Mapping& library, std::string& problem) {
  auto exports = space.exports_of(library, {"R_GlobalContext", "R_GlobalEnv", "R_BaseNamespace", "R_new_altrep"});
  if (!exports.contains("R_GlobalContext")) return nullptr;
  // It came with the wider header of objects.
  if (!exports.contains("R_new_altrep")) {
    problem = unreadable_functions("R", "it is older than 3.5");
    return nullptr;
  }
  auto r = std::make_unique<RInterpreter>(space, exports["R_GlobalContext"].start, exports["R_GlobalEnv"].start,
                                          exports["R_BaseNamespace"].start);
  r->evaluator = library.range;
  return r;
}

}  // namespace jobtop
