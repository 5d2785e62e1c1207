// A polling loop that needs every hardware breakpoint each time it wakes, as an in-process profiler would. It ends with
// status 1 when the kernel refuses one, and with 0 after as many rounds as its argument says.
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <string>

namespace {

bool can_watch_all() {
  static std::array<std::uint64_t, 4> words{};
  std::array<long, words.size()> events{};
  for (std::size_t index = 0; index < words.size(); ++index) {
    perf_event_attr wanted{};
    wanted.size = sizeof wanted;
    wanted.type = PERF_TYPE_BREAKPOINT;
    wanted.bp_type = HW_BREAKPOINT_W;
    wanted.bp_len = HW_BREAKPOINT_LEN_8;
    wanted.bp_addr = reinterpret_cast<std::uintptr_t>(&words.at(index));
    wanted.exclude_kernel = wanted.exclude_hv = 1;
    events.at(index) = syscall(SYS_perf_event_open, &wanted, 0, -1, -1, 0);
  }
  bool has_all = true;
  for (const long event : events) has_all = close(static_cast<int>(event)) == 0 && has_all;
  return has_all;
}

}  // namespace

int main(int count, char** arguments) {
  std::puts("started");
  std::fflush(stdout);
  for (int left = count > 1 ? std::stoi(arguments[1]) : 1; left > 0 && access("go.flag", F_OK) != 0; --left) {
    if (!can_watch_all()) return 1;
    usleep(200'000);
  }
}
