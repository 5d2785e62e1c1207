#include "collector/stacks/unwinder.hpp"

#include <cstring>
#include <set>

#include "collector/stacks/call_frame.hpp"
#include "collector/stacks/call_site.hpp"
#include "collector/stacks/interpreters/interpreter.hpp"

namespace jobtop {
namespace {

constexpr Address kWordBytes = 8;
// Of a deep stack, this many frames are kept at each end, and as many of those between that appear nowhere else.
constexpr std::size_t kKeptFrames = 80;
// How far up the stack a lost frame is looked for.
constexpr Address kSearchBytes = 4 * kMiB;
// Bounds the time for one stack, trials included, to about a second.
constexpr int kMostSteps = 1'500'000;
constexpr int kMostQuickSteps = 1000;

struct Walk {
  // From the innermost out.
  std::vector<Site> sites;
  bool is_whole = false;
  // No frame beyond the last lies below this; 0 if the walk has disproved the guess that it started from.
  Address reached = 0;

  void thin();
  void add(Site site) {
    if (!site.is_gap() || sites.empty() || !sites.back().is_gap()) sites.push_back(site);
    if (sites.size() > 32 * kKeptFrames) thin();
  }
  void append(const Walk& outer) {
    for (const auto& site : outer.sites) add(site);
    is_whole = outer.is_whole;
    reached = outer.reached;
  }
};

void Walk::thin() {
  if (sites.size() <= 3 * kKeptFrames) return;
  const auto all = std::exchange(sites, {});
  std::set<Site> seen(all.begin(), all.begin() + kKeptFrames);
  for (std::size_t index = 0; index < all.size(); ++index) {
    const bool at_an_end = index < kKeptFrames || index >= all.size() - kKeptFrames;
    add(at_an_end || (sites.size() < 2 * kKeptFrames && seen.insert(all[index]).second) ? all[index] : Site());
  }
}

struct Checks {
  // Every caller must fit its callee.
  bool every_call = false;
  // A walk that starts from a guess at this function's frame is wrong if it meets the real one.
  std::optional<Address> guessed_function;
};

class Unwinder {
 public:
  Unwinder(AddressSpace& space, const Snapshot& snapshot, bool has_moved, int most_steps)
      : space_(space),
        snapshot_(snapshot),
        has_moved_(has_moved),
        bottom_(snapshot.registers.values[kStackPointer].value_or(0)),
        most_steps_(most_steps) {}
  Walk run();
  NativeTop run_to_evaluator();

 private:
  std::optional<std::uint64_t> word_at(Address address);
  Address search_end(Address from) const;
  std::optional<Registers> caller_of_record(Address record);
  std::optional<Registers> interrupted_registers(const Registers& registers);
  Walk walk(Registers registers, bool is_exact, Address floor, const Checks& checks);
  std::optional<Walk> guess_frame_pointer(const CallFrameRule& rule, Registers registers, Address site, Checks checks);
  std::optional<Walk> guess_caller_of_leaf(Address floor, const Checks& checks);
  std::optional<Walk> find_outer_frames(Address floor);

  AddressSpace& space_;
  const Snapshot& snapshot_;
  bool has_moved_;
  Address bottom_;
  int most_steps_;
  // A walk ends in this function, and leaves its registers.
  AddressRange goal_;
  Registers at_goal_;
  int steps_left_ = most_steps_;
  const WordReader reader_ = [this](Address address) { return word_at(address); };
};

std::optional<std::uint64_t> Unwinder::word_at(Address address) {
  if (address < bottom_ || address - bottom_ + kWordBytes > snapshot_.stack.size()) return space_.word_at(address);
  std::uint64_t word = 0;
  std::memcpy(&word, &snapshot_.stack[address - bottom_], sizeof word);
  return word;
}

Address Unwinder::search_end(Address from) const {
  const auto* stack = space_.mapping_at(from);
  return stack != nullptr ? std::min(stack->range.end, from + kSearchBytes) : from;
}

// A frame record is a saved frame pointer and then a return address.
std::optional<Registers> Unwinder::caller_of_record(Address record) {
  Registers caller{.pc = plain_return_address(word_at(record + kWordBytes).value_or(0))};
  if (!call_site_before(space_, caller.pc)) return std::nullopt;
  caller.values[kFramePointer] = word_at(record);
  if (!kHasLinkRegister) caller.values[kStackPointer] = record + 2 * kWordBytes;
  return caller;
}

std::optional<Registers> Unwinder::interrupted_registers(const Registers& registers) {
  const auto offset = kHasLinkRegister ? signal_context_offset(space_.code(registers.pc, 8)) : std::nullopt;
  if (!offset || !registers.values[kStackPointer]) return std::nullopt;
  Registers saved;
  auto next = *registers.values[kStackPointer] + *offset;
  for (auto& value : saved.values) value = word_at(std::exchange(next, next + kWordBytes));
  saved.pc = word_at(next).value_or(0);
  return saved;
}

// `is_exact`: the pc is no return address, which points past its call and perhaps into the next function.
Walk Unwinder::walk(Registers registers, bool is_exact, Address floor, const Checks& checks) {
  for (Walk walked{.reached = floor};;) {
    const auto site = registers.pc - (is_exact ? 0 : 1);
    walked.reached = registers.values[kStackPointer].value_or(walked.reached);
    if (goal_.contains(site)) {
      at_goal_ = registers;
      walked.is_whole = true;
      return walked;
    }
    const bool is_innermost = walked.sites.empty() && registers.pc == snapshot_.registers.pc;
    if (const auto generated =
            space_.interpreter ? space_.interpreter->step(registers, is_innermost, reader_) : std::nullopt) {
      for (const auto id : generated->frames) walked.add({.script = id});
      walked.is_whole = generated->is_outermost;
      const auto top = generated->caller.value_or(Registers()).values[kStackPointer].value_or(0);
      // Beyond the copy, a stack that has moved on has frames of another moment, and nothing would show that.
      if (!generated->caller || top < walked.reached || --steps_left_ < 0 ||
          (has_moved_ && top - bottom_ > snapshot_.stack.size())) {
        return walked;
      }
      registers = *generated->caller;
      is_exact = false;
      continue;
    }
    walked.add({site});
    if (--steps_left_ < 0) return walked;
    auto caller = interrupted_registers(registers);
    const auto* rule = caller ? nullptr : space_.rule_at(site);
    is_exact = caller || (rule != nullptr && rule->is_signal_frame);
    const auto frame_pointer = registers.values[kFramePointer];
    if (rule != nullptr) {
      walked.is_whole = rule->is_outermost;
      if (walked.is_whole) return walked;
      caller = apply_rule(*rule, registers, reader_);
      if (!caller && !frame_pointer) {
        const auto rest = rule->saved.contains(rule->return_column)
                              ? guess_frame_pointer(*rule, registers, site, checks)
                              : guess_caller_of_leaf(walked.reached, checks);
        if (rest) walked.append(*rest);
        return walked;
      }
    } else if (!caller && frame_pointer && *frame_pointer >= walked.reached) {
      // Generated code and assembly have no unwind tables, but may keep frame pointers.
      caller = caller_of_record(*frame_pointer);
      walked.reached = caller ? *frame_pointer + 2 * kWordBytes : walked.reached;
    }
    if (!caller || !space_.is_code(caller->pc - 1)) {
      walked.is_whole = caller && caller->pc == 0 && !checks.every_call && !checks.guessed_function;
      return walked;
    }

    const auto top = caller->values[kStackPointer].value_or(walked.reached);
    const auto* next_rule = space_.rule_at(caller->pc - 1);
    // A signal handler is not called, and may run on a stack of its own.
    if (!is_exact && !(next_rule != nullptr && next_rule->is_signal_frame) && !interrupted_registers(*caller)) {
      if (top < walked.reached + (kHasLinkRegister || rule == nullptr ? 0 : kWordBytes)) return walked;
      const bool must_fit = checks.every_call || (has_moved_ && top - bottom_ > snapshot_.stack.size());
      const auto fits = [&](Address callee, CallMatch least) {
        return match_call(space_, caller->pc, callee) >= least;
      };
      if ((must_fit || checks.guessed_function) && !fits(site, CallMatch::kPossible) &&
          (must_fit || fits(*checks.guessed_function, CallMatch::kCertain))) {
        walked.reached = must_fit ? walked.reached : 0;
        return walked;
      }
    }
    registers = *caller;
  }
}

// The kernel does not tell a blocked thread's frame pointer, so each place that could be the frame is tried in turn.
std::optional<Walk> Unwinder::guess_frame_pointer(const CallFrameRule& rule, Registers registers, Address site,
                                                  Checks checks) {
  constexpr std::size_t kPrologueBytes = 32;
  const auto function = space_.function_at(site);
  const auto frame_bytes = function ? least_frame_bytes(space_.code(function->start, kPrologueBytes)) : std::nullopt;
  const auto first = registers.values[kStackPointer].value_or(0) + frame_bytes.value_or(0);
  checks.guessed_function = site;
  bool passed_a_frame = false;
  for (auto record = first, end = search_end(first); record < end && --steps_left_ > 0; record += kWordBytes) {
    if (!caller_of_record(record)) continue;
    registers.values[kFramePointer] = record;
    const auto caller = apply_rule(rule, registers, reader_);
    const auto match = caller ? match_call(space_, caller->pc, site) : CallMatch::kNoCall;
    // Unless the function has made room on the stack since its start, the first place is the frame.
    const bool is_expected = record == first && frame_bytes;
    if (match >= CallMatch::kPossible || (match == CallMatch::kOtherFunction && is_expected)) {
      const auto outer = walk(*caller, false, record, checks);
      const bool is_sure = match == CallMatch::kCertain || is_expected;
      // Otherwise frames in between might go missing without a mark.
      if (is_sure ? outer.reached != 0 : outer.is_whole && !passed_a_frame) return outer;
    }
    const auto saved = word_at(record).value_or(0);
    passed_a_frame = passed_a_frame || (saved > record && saved < end);
  }
  return std::nullopt;
}

// The link register is not told either. The first frame record is the caller's, and its call site names that function.
std::optional<Walk> Unwinder::guess_caller_of_leaf(Address floor, const Checks& checks) {
  for (auto record = floor, end = search_end(floor); record < end && --steps_left_ > 0; record += kWordBytes) {
    const auto caller = caller_of_record(record);
    const auto outer = caller ? walk(*caller, false, record, checks) : Walk();
    if (!caller || !outer.is_whole) continue;
    Walk walked;
    walked.add({call_site_before(space_, caller->pc).value_or(CallSite()).target.value_or(0), false});
    walked.append(outer);
    return walked;
  }
  return std::nullopt;
}

// The innermost return address from which callers that all fit lead to the thread's start.
std::optional<Walk> Unwinder::find_outer_frames(Address floor) {
  const auto* stack = space_.mapping_at(floor);
  if (stack == nullptr) return std::nullopt;
  steps_left_ = most_steps_;
  const auto first = std::max(floor - floor % kWordBytes - kWordBytes, saturating_sub(stack->range.end, kSearchBytes));
  for (auto record = first; record < stack->range.end && --steps_left_ > 0; record += kWordBytes) {
    auto caller = caller_of_record(record);
    if (!caller) continue;
    // What precedes a return address need not be a frame pointer.
    if (!kHasLinkRegister) caller->values[kFramePointer].reset();
    const auto outer = walk(*caller, false, record, {.every_call = true});
    if (outer.is_whole) return outer;
  }
  return std::nullopt;
}

Walk Unwinder::run() {
  // A thread that sits in a system call has passed its instruction, which may be the last of its function.
  const bool is_exact = space_.rule_at(snapshot_.registers.pc) != nullptr;
  auto walked = walk(snapshot_.registers, is_exact, bottom_, {});
  if (!walked.is_whole) {
    walked.add({});
    // A virtual machine's stack is full of addresses that only look like callers.
    const bool is_generated =
        std::any_of(walked.sites.begin(), walked.sites.end(), [](auto& site) { return site.script != 0; });
    if (const auto outer = is_generated ? std::nullopt : find_outer_frames(std::max(walked.reached, bottom_))) {
      walked.append(*outer);
    }
  }
  walked.thin();
  return walked;
}

NativeTop Unwinder::run_to_evaluator() {
  const auto& interpreter = *space_.interpreter;
  goal_ = interpreter.evaluator;
  auto walked = walk(snapshot_.registers, space_.rule_at(snapshot_.registers.pc) != nullptr, bottom_, {});
  std::erase_if(walked.sites, [&](const Site& site) { return interpreter.own_code.contains(site.address); });
  if (!walked.is_whole && !walked.sites.empty()) walked.add({});
  walked.thin();
  return {std::move(walked.sites), walked.is_whole ? at_goal_ : Registers()};
}

}  // namespace

std::vector<Site> unwind_quickly(AddressSpace& space, const Snapshot& snapshot, bool has_moved) {
  return Unwinder(space, snapshot, has_moved, kMostQuickSteps).run().sites;
}

NativeTop unwind_to_evaluator(AddressSpace& space, const Snapshot& snapshot, bool has_moved) {
  return Unwinder(space, snapshot, has_moved, has_moved ? kMostQuickSteps : 50 * kMostQuickSteps).run_to_evaluator();
}

std::vector<Frame> unwind(AddressSpace& space, const Snapshot& snapshot, bool has_moved) {
  return name_sites(space, Unwinder(space, snapshot, has_moved, kMostSteps).run().sites);
}

std::vector<Frame> name_sites(AddressSpace& space, const std::vector<Site>& sites) {
  for (const auto& site : sites) space.announce(site.address);
  std::vector<Frame> frames;
  for (auto site = sites.rbegin(); site != sites.rend(); ++site) {
    auto frame = site->script != 0 ? space.interpreter->frame(site->script)
                 : site->is_gap()  ? gap_frame()
                                   : space.frame_at(site->address);
    frames.push_back(site->has_line ? std::move(frame) : Frame{frame.function, frame.module, frame.offset});
  }
  return frames;
}

}  // namespace jobtop
