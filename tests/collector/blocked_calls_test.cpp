#include "collector/waits/blocked_calls.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/syscall.h>

#include "tests/support/checks.hpp"
#include "tests/support/fake_kernel.hpp"

namespace jobtop {
namespace {

template <class Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Process 20 sits in the call. Process 21, its child, writes to its descriptor 3.
std::optional<Blocker> blocker_in(long call, std::uint64_t first, std::uint64_t second,
                                  const char* input = "pipe:[1]") {
  const auto kernel = std::make_shared<FakeKernel>();
  kernel->put(20, {.state = 'S'});
  kernel->files.insert(
      {{"/proc/20/task/20/syscall", fmt::format("{} {:#x} {:#x} 0x0 0x0 0x0 0x0 0x7000 0x9000", call, first, second)},
       {"/proc/20/cwd", "/run"},
       {"/proc/20/fd/0", input},
       {"/proc/20/fd/3", "pipe:[7]"},
       {"/proc/20/fd/4", "/scratch/out"},
       {"/proc/20/fd/5", "socket:[77]"},
       {"/proc/20/net/tcp", "sl\n0: 0100000A:1B59 0200000A:01BB 02 0:0 0:0 0 1000 0 77 1\n"},
       {"/proc/21/fd/1", "pipe:[7]"},
       {"/proc/21/fdinfo/1", "flags:\t01\n"}});
  kernel->memory = {{0x100, std::string("in.dat") + '\0'},
                    {0x200, bytes_of(pollfd{3, POLLIN, 0})},
                    {0x300, bytes_of(timespec{59, 0})}};
  OpenFiles files(kernel);
  files.begin({{{20, 1}, 1, "wave", 'S', 1, unknown_program()}, {{21, 1}, 20, "seq", 'S', 1, unknown_program()}}, 1);
  return find_blocker(files, files.members().front(), true);
}

TEST(BlockedCalls, AreDecodedByNumberAndArguments) {
  for (const auto& [call, first, second, words] :
       std::vector<std::tuple<long, std::uint64_t, std::uint64_t, std::string>>{
           {SYS_read, 3, 0, "data from a pipe, whose other end PID 21 holds"},
           {SYS_ppoll, 0x200, 1, "data from a pipe, whose other end PID 21 holds"},
           {SYS_fsync, 4, 0, "the file /scratch/out"},
           {SYS_flock, 4, 0, "a lock on /scratch/out"},
           {SYS_connect, 5, 0, "10.0.0.2:443 to take its connection"},
           {SYS_openat, 0, 0x100, "the file /run/in.dat"},
           {SYS_wait4, 0, 0, "its child seq, PID 21"},
           {SYS_nanosleep, 0x300, 0, "a timer"},
           {SYS_getpid, 0, 0, "the kernel"}}) {
    EXPECT_EQ(describe(blocker_in(call, first, second).value_or(Blocker())), words);
  }
  EXPECT_EQ(blocker_in(SYS_nanosleep, 0x300, 0).value_or(Blocker()).timeout, 60);
}

TEST(BlockedCalls, NameStandardInputWhateverItIs) {
  for (const auto* input : {"pipe:[1]", "/dev/pts/3", "socket:[2]"}) {
    EXPECT_EQ(blocker_in(SYS_read, 0, 0, input).value_or(Blocker()).what, "standard input") << input;
  }
  EXPECT_EQ(blocker_in(SYS_read, 0, 0, "pipe:[7]").value_or(Blocker()).holder, 21) << "a pipeline";
}

}  // namespace
}  // namespace jobtop
