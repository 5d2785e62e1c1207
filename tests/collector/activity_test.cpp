#include <sys/syscall.h>
#include <numeric>

#include "collector/activity/inspector.hpp"
#include "collector/activity/thread_samples.hpp"
#include "tests/support/checks.hpp"

namespace jobtop {
namespace {

constexpr Address kMappingBytes = 0x10000;

// The first lies at kMappingBytes, and each further one after it.
std::vector<Mapping> mapped(std::initializer_list<const char*> paths) {
  std::vector<Mapping> mappings;
  mappings.reserve(paths.size());
  for (const auto* path : paths) {
    const auto start = (mappings.size() + 1) * kMappingBytes;
    mappings.push_back({.range = {start, start + kMappingBytes}, .is_executable = true, .inode = 1, .path = path});
  }
  return mappings;
}

CodeMap code_of(std::initializer_list<const char*> paths, std::vector<CodeRange> linked = {}) {
  return make_code_map(mapped(paths), [&](const Mapping& mapping) {
    return mapping.range.start == kMappingBytes ? linked : std::vector<CodeRange>();
  });
}

TEST(CodeMap, KnowsEachMpiAndCountsTransportsOnlyBesideOne) {
  for (const auto& [path, library] : {std::pair("/lib/libopen-pal.so.40", MpiLibrary::kOpenMpi),
                                      {"/opt/intel/lib/libmpi.so.12.0.0", MpiLibrary::kMpich},
                                      {"/opt/mvapich2/lib/libmpi.so.12", MpiLibrary::kMvapich},
                                      {"/opt/cray/lib/libmpi_gnu_123.so.12", MpiLibrary::kMpich},
                                      {"/env/lib/libnccl.so.2", MpiLibrary::kNccl},
                                      {"/rocm/lib/librccl.so.1", MpiLibrary::kNccl}}) {
    const auto code = code_of({"/wave", path, "/lib/libfabric.so.1"});
    EXPECT_EQ(code.mpi, library) << path;
    EXPECT_EQ(code.runtime_at(kMappingBytes), Runtime::kOwn);
    EXPECT_EQ(code.runtime_at(2 * kMappingBytes), Runtime::kMpi);
    EXPECT_EQ(code.runtime_at(3 * kMappingBytes), Runtime::kMpi);
    EXPECT_EQ(code.runtime_at(4 * kMappingBytes), std::nullopt);
  }
  EXPECT_EQ(code_of({"/server", "/lib/libevent-2.1.so.7"}).runtime_at(2 * kMappingBytes), Runtime::kOwn);
}

TEST(CodeMap, FindsMpiThatIsLinkedStatically) {
  const auto code = code_of({"/wave"}, {{0x100, 0x100, Runtime::kMpi}});
  EXPECT_EQ(code.mpi, MpiLibrary::kOther);
  EXPECT_EQ(code.runtime_at(kMappingBytes + 0xff), Runtime::kOwn);
  EXPECT_EQ(code.runtime_at(kMappingBytes + 0x100), Runtime::kMpi);
  EXPECT_EQ(code.runtime_at(kMappingBytes + 0x200), Runtime::kOwn);
}

TEST(CodeMap, ChargesTheCLibraryToItsCaller) {
  const auto code = code_of({"/wave", "/lib/libmpich.so.12", "/lib/libc.so.6"});
  const auto called_from = [&](Address caller) {
    const std::array<Address, 3> stack{7, 3 * kMappingBytes + 9, caller};
    return code.runtime_of({{.pc = 3 * kMappingBytes}, {reinterpret_cast<const char*>(stack.data()), sizeof stack}});
  };
  EXPECT_EQ(called_from(2 * kMappingBytes + 5), Runtime::kMpi);
  EXPECT_EQ(called_from(kMappingBytes + 5), Runtime::kOwn);
}

TEST(SplitTime, AlwaysAddsUpToAll) {
  EXPECT_TRUE(rc::check([](bool has_mpi, bool does_io) {
    const auto up_to = [](float most) {
      return static_cast<float>(*rc::gen::resize(100, rc::gen::inRange(0, static_cast<int>(most) + 1)));
    };
    ThreadState thread{.cpu_percent = up_to(100)};
    thread.wait_percent = up_to(100 - thread.demand());
    thread.system_percent = up_to(thread.cpu_percent.value_or(0));
    ThreadSamples samples;
    samples.add_running({up_to(9), up_to(9), up_to(9)}, {up_to(2), up_to(2), 0});
    for (auto left = static_cast<int>(up_to(2)); left > 0; --left) samples.add_wait(static_cast<Wait>(up_to(4)));
    const auto shares =
        split_time(thread, samples, {.mpi = has_mpi ? MpiLibrary::kMpich : MpiLibrary::kNone}, does_io).split.shares;
    RC_ASSERT(std::abs(std::accumulate(shares.begin(), shares.end(), 0.0F) - 100) < 0.01F);
    RC_ASSERT(*std::min_element(shares.begin(), shares.end()) > -0.01F);
  }));
}

TEST(SplitTime, CountsMpiThatSpinsPollsAndBlocksAndLeavesTheUnsampledUnknown) {
  const CodeMap code{.mpi = MpiLibrary::kOpenMpi};
  ThreadState thread{.cpu_percent = 80};
  thread.system_percent = 20;
  ThreadSamples samples;
  EXPECT_EQ(split_time(thread, samples, code, false).split[Activity::kUnknown], 100);
  samples.add_running({.own = 30, .mpi = 30}, {.mpi = 5});
  samples.add_wait(wait_of(Runtime::kMpi, {.number = SYS_futex}));
  const auto split = split_time(thread, samples, code, false).split;
  EXPECT_FLOAT_EQ(split[Activity::kMpi], 30 + 20 + 20);
  EXPECT_FLOAT_EQ(split[Activity::kComputing], 30);
}

TEST(Singletons, LackTheVariablesOfTheirOwnLibrary) {
  using namespace std::string_view_literals;
  EXPECT_TRUE(lacks_peers(MpiLibrary::kOpenMpi, {}, "PMI_RANK=1\0"sv));
  EXPECT_FALSE(lacks_peers(MpiLibrary::kOpenMpi, {}, "PMIX_RANK=1\0"sv));
  EXPECT_TRUE(lacks_peers(MpiLibrary::kMpich, {}, "PMIX_RANK=1\0"sv));
  EXPECT_FALSE(lacks_peers(MpiLibrary::kMpich, mapped({"/lib/libpmix.so.2"}), "PMIX_RANK=1\0"sv));
  EXPECT_FALSE(lacks_peers(MpiLibrary::kMpich, mapped({"/opt/cray/libpmi.so.0"}), "A=1\0"sv));
}

}  // namespace
}  // namespace jobtop
