// Where each version of CPython keeps what a stack needs, on 64-bit machines.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace jobtop {

// Offsets in bytes. One that a version does not have is 0, unless it is optional.
struct PythonLayout {
  // 3.12 is 12.
  unsigned minor = 0;

  // In _PyRuntime, and in an interpreter.
  std::size_t first_interpreter = 0;
  std::size_t next_interpreter = 0;
  std::size_t first_thread = 0;
  std::size_t lock_is_held = 0;
  std::size_t lock_holder = 0;

  // In a thread's state.
  std::size_t next_thread = 8;
  std::size_t threads_interpreter = 16;
  std::size_t top_frame = 0;
  // Where `top_frame` points to a record that points to the frame.
  std::optional<std::size_t> frame_in_record;
  std::size_t pthread = 0;
  std::size_t native_id = 0;

  // In a frame. `position` is an index up to 3.10, and then a pointer.
  std::size_t caller = 0;
  std::size_t code = 0;
  std::size_t position = 0;
  std::size_t owner = 0;

  // In a code object. Up to 3.10, `bytecode` has a pointer to a bytes object.
  std::size_t file = 0;
  std::size_t name = 0;
  std::size_t first_line = 0;
  std::size_t lines = 0;
  std::size_t bytecode = 0;
  // Without the GIL, from 3.14, threads run copies of the bytecode.
  std::size_t bytecode_copies = 0;

  // In any object, in bytes, and in a string.
  std::size_t type = 8;
  std::size_t bytes_size = 16;
  std::size_t bytes_data = 32;
  std::size_t text_length = 16;
  std::size_t text_state = 32;
  std::size_t ascii_data = 48;
  // The lowest bit of the state's field for the size of a character. The flag for ASCII lies four bits higher.
  unsigned text_kind_bit = 2;
};

inline constexpr std::size_t kDebugOffsetsBytes = 1024;

// `runtime` is the start of _PyRuntime, where Python publishes its offsets from 3.13 on. Nothing for an unknown
// version.
std::optional<PythonLayout> python_layout(unsigned minor, std::string_view runtime);

// The line of the instruction `offset` bytes into a code object's bytecode; 0 if it has none.
std::uint32_t python_line(unsigned minor, std::string_view table, std::int32_t first_line, std::int64_t offset);

}  // namespace jobtop
