#include "collector/stacks/interpreters/python_threads.hpp"

#include <algorithm>

#include "collector/kernel/kernel.hpp"
#include "common/base/strings.hpp"

namespace jobtop {

PythonThreads::PythonThreads(const AddressSpace& space, const PythonLayout& layout, Address anchor)
    : memory_(space.tid()), layout_(layout), pid_(space.pid()), anchor_(anchor) {
  if (layout.first_interpreter == 0) searched_interpreter_ = search_interpreter(space);
}

bool PythonThreads::is_interpreter(Address address) const {
  const auto thread = address == 0 ? 0 : memory_.at(address + layout_.first_thread);
  return thread != 0 && memory_.at(thread + layout_.threads_interpreter) == address;
}

Address PythonThreads::first_interpreter() const {
  return layout_.first_interpreter == 0 ? searched_interpreter_ : memory_.at(anchor_ + layout_.first_interpreter);
}

// The running thread points to it. While none runs, only a variable without a name does, somewhere near.
Address PythonThreads::search_interpreter(const AddressSpace& space) const {
  constexpr Address kReach = 256 * kKiB;
  constexpr Address kPieceBytes = 4 * kKiB;
  if (const auto found = memory_.at(memory_.at(anchor_) + layout_.threads_interpreter); is_interpreter(found)) {
    return found;
  }
  for (auto start = anchor_ - anchor_ % kPieceBytes - kReach; start < anchor_ + kReach; start += kPieceBytes) {
    const auto piece = memory_.read(start, kPieceBytes);
    for (std::size_t at = 0; at < piece.size(); at += sizeof(Address)) {
      const auto word = field_of(piece, at);
      const auto* mapping = word % sizeof(Address) == 0 ? space.mapping_at(word) : nullptr;
      if (mapping != nullptr && mapping->inode == 0 && is_interpreter(word) &&
          id_in_its_namespace(memory_.at(word + layout_.first_thread)) > 0) {
        return word;
      }
    }
  }
  return 0;
}

// glibc's record of a thread is right after a fork, when Python's own number may still be the parent's.
Pid PythonThreads::id_in_its_namespace(Address state) const {
  constexpr Address kIdInPthread = kHasLinkRegister ? 0xd0 : 0x2d0;
  constexpr Pid kMostId = 1 << 22;
  const auto id = memory_.at<Pid>(memory_.at(state + layout_.pthread) + kIdInPthread);
  return id > 0 && id <= kMostId ? id : layout_.native_id != 0 ? memory_.at<Pid>(state + layout_.native_id) : 0;
}

void PythonThreads::list() {
  constexpr int kMostRecords = 4096;
  listed_at_ = steady_now();
  states_.clear();
  int left = kMostRecords;
  for (auto interpreter = first_interpreter(); interpreter != 0 && --left > 0;
       interpreter = memory_.at(interpreter + layout_.next_interpreter)) {
    // A thread that is being started has a state with its parent's id. The newest come first, so the parent's wins.
    for (auto state = memory_.at(interpreter + layout_.first_thread); state != 0 && --left > 0;
         state = memory_.at(state + layout_.next_thread)) {
      states_[id_in_its_namespace(state)] = state;
    }
  }
}

Address PythonThreads::state_of(Pid tid) {
  // Threads without a state, such as OpenMP's, would have the list read at every sample.
  constexpr Seconds kListLife = 0.5;
  const auto [inner, is_new] = inner_ids_.try_emplace(tid, tid);
  if (is_new) {
    Kernel kernel;
    const auto ids = words(value_after(kernel.read(thread_path(pid_, tid, "status")).value_or(""), "NSpid:", "\n"));
    if (!ids.empty()) inner->second = parse_number<Pid>(ids.back()).value_or(tid);
  }
  auto known = states_.find(inner->second);
  if (known == states_.end() ? steady_now() - listed_at_ > kListLife
                             : id_in_its_namespace(known->second) != inner->second) {
    list();
    known = states_.find(inner->second);
  }
  return known == states_.end() ? 0 : known->second;
}

Address PythonThreads::holding_state() const {
  constexpr std::size_t kSearchedBytes = 2 * kKiB;
  constexpr std::uint64_t kLongestInterval = 1'000'000'000;
  if (layout_.first_interpreter == 0) return memory_.at(anchor_);
  const auto interpreter = first_interpreter();
  if (layout_.lock_holder != 0) {
    return memory_.at<int>(interpreter + layout_.lock_is_held) == 1 ? memory_.at(interpreter + layout_.lock_holder) : 0;
  }
  // Its place depends on the size of mutexes. It starts with an interval in microseconds, the last holder, and a flag.
  const auto record = memory_.read(layout_.minor < 12 ? anchor_ : interpreter, kSearchedBytes);
  for (std::size_t at = sizeof(Address); at < record.size(); at += sizeof(Address)) {
    const auto interval = field_of(record, at - sizeof(Address));
    const auto state = field_of(record, at);
    // In 3.12 the head of the list of threads looks the same, but only the GIL is pointed to.
    const auto start = interpreter + at - sizeof(Address);
    if (layout_.minor == 12 && !contains(record, {reinterpret_cast<const char*>(&start), sizeof start})) continue;
    if (interval > 1 && interval <= kLongestInterval && field_of<int>(record, at + sizeof(Address)) == 1 &&
        std::any_of(states_.begin(), states_.end(), [&](auto& entry) { return entry.second == state; })) {
      return state;
    }
  }
  return 0;
}

Pid PythonThreads::lock_holder() {
  list();
  const auto holder = states_.size() > 1 ? holding_state() : 0;
  if (holder == 0) return 0;
  for (const auto& entry : Kernel().list_numbers(process_path(pid_, "task"))) {
    if (state_of(entry.number) == holder) return entry.number;
  }
  return 0;
}

}  // namespace jobtop
