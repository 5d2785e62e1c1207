#include "collector/kernel/system_calls.hpp"

#include "common/base/strings.hpp"

namespace jobtop {

// "running", "-1 SP PC" or "NUMBER ARGUMENT... SP PC"
ThreadActivity parse_thread_activity(std::string_view text) {
  const auto fields = words(text);
  if (fields.size() != 3 && fields.size() != 9) return {.is_running = trim(text) == "running"};
  const auto hex = [](std::string_view field) {
    return field.starts_with("0x") ? parse_number<std::uint64_t>(field.substr(2), 16).value_or(0) : 0;
  };
  BlockedCall call{
      parse_number<long>(fields.front()).value_or(-1), {}, hex(fields[fields.size() - 2]), hex(fields.back())};
  std::transform(fields.begin() + 1, fields.end() - 2, call.arguments.begin(), hex);
  // A thread that has exited has neither.
  if (call.program_counter == 0) return {};
  return {.blocked = call};
}

ThreadActivity read_thread_activity(Kernel& kernel, Pid pid, Pid tid) {
  return parse_thread_activity(kernel.read(thread_path(pid, tid, "syscall")).value_or(""));
}

}  // namespace jobtop
