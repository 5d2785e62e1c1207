// The threads of a CPython process: which state belongs to which of the kernel's threads, and which holds the GIL.
#pragma once

#include <map>
#include <vector>

#include "collector/stacks/address_space.hpp"
#include "collector/stacks/interpreters/process_memory.hpp"
#include "collector/stacks/interpreters/python_layout.hpp"

namespace jobtop {

class PythonThreads {
 public:
  // `anchor` is _PyRuntime; or in 3.6, which has none, _PyThreadState_Current.
  PythonThreads(const AddressSpace& space, const PythonLayout& layout, Address anchor);

  // False if Python has not been started there, as in a second mapping of the program.
  bool has_interpreter() const { return is_interpreter(first_interpreter()); }

  // 0 for a thread that has none.
  Address state_of(Pid tid);

  // 0 if nobody holds it, or there is only one thread.
  Pid lock_holder();

 private:
  bool is_interpreter(Address address) const;
  Address first_interpreter() const;
  Address search_interpreter(const AddressSpace& space) const;
  Pid id_in_its_namespace(Address state) const;
  void list();
  Address holding_state() const;

  ProcessMemory memory_;
  PythonLayout layout_;
  Pid pid_;
  Address anchor_;
  Address searched_interpreter_ = 0;
  // By the id that the thread knows itself by, which differs from ours in a container.
  std::map<Pid, Address> states_;
  std::map<Pid, Pid> inner_ids_;
  Seconds listed_at_ = 0;
};

}  // namespace jobtop
