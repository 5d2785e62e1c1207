#include <fmt/format.h>

#include <algorithm>

#include "collector/control/gdb_remote.hpp"
#include "collector/kernel/cgroup_paths.hpp"
#include "collector/kernel/proc_files.hpp"
#include "collector/sampling/identity.hpp"
#include "collector/stacks/address_space.hpp"
#include "tests/support/checks.hpp"

namespace jobtop {
namespace {

TEST(TaskStat, KeepsAnyName) {
  EXPECT_TRUE(rc::check([](const std::string& name) {
    const auto stat = parse_task_stat(fmt::format("7 ({}) D 3 0 0 0 0 0 0 0 0 0 1 2 0 0 20 0 4 0 555 0 9\n", name))
                          .value_or(TaskStat());
    RC_ASSERT(stat.name == name);
    RC_ASSERT((stat.state == 'D' && stat.ppid == 3 && stat.thread_count == 4U && stat.start_ticks == 555U));
  }));
}

TEST(ProcFiles, MatchTheRealKernel) {
  Kernel kernel;
  EXPECT_EQ(read_task_stat(kernel, "/proc/self/stat").value_or(TaskStat()).ppid, getppid());
  const std::string status(kernel.read("/proc/self/status").value_or(""));
  EXPECT_THAT(status,
              HasSubstr("Cpus_allowed_list:\t" + kernel.affinity(getpid()).value_or(CpuSet()).to_string() + "\n"));
  EXPECT_EQ(std::ssize(parse_cpu_ticks(kernel.read("/proc/stat").value_or(""))), sysconf(_SC_NPROCESSORS_ONLN));
  EXPECT_FALSE(parse_schedstat("0 0 0\n"));
}

TEST(CgroupMounts, FollowShadowedAndNestedMounts) {
  const CgroupMounts mounts(
      "1 0 0:1 /old /sys/fs/cgroup/memory rw - cgroup c rw,memory\n2 0 0:1 /pod /sys/fs/cgroup/memory rw - cgroup c "
      "rw,memory\n");
  EXPECT_EQ(mounts.locate("3:memory:/pod/slurm/job_1\n", "memory").value_or(Cgroup()).file("x"),
            "/sys/fs/cgroup/memory/slurm/job_1/x");
  EXPECT_FALSE(mounts.locate("3:memory:/pod2/slurm\n", "memory"));
}

TEST(Ranks, ComeFromTheInnermostLauncher) {
  const auto rank_of = [](std::string environment, std::string_view input = "") {
    std::replace(environment.begin(), environment.end(), ' ', '\0');
    const auto claim = claim_rank(environment, input);
    return claim ? static_cast<int>(claim->rank) : -1;
  };
  for (const std::string own :
       {"OMPI_COMM_WORLD_RANK=5", "PMIX_RANK=5", "PMI_RANK=5", "PMI_ID=5", "MV2_COMM_WORLD_RANK=5", "PALS_RANKID=5",
        "ALPS_APP_PE=5", "FLUX_TASK_RANK=5", "RANK=5 LOCAL_RANK=1"}) {
    EXPECT_EQ(rank_of("SLURM_STEP_ID=0 SLURM_PROCID=1 " + own), 5) << own;
  }
  EXPECT_EQ(rank_of("SLURM_STEP_ID=0 SLURM_PROCID=1 RANK=5"), 1);
  EXPECT_EQ(rank_of("SLURM_PROCID=0"), -1);
  EXPECT_EQ(rank_of("SLURM_STEP_ID=4294967290 SLURM_PROCID=0"), -1);
  EXPECT_EQ(rank_of("", "/home/u/MatMPI/MatMPIdefs12.m"), 12);
}

TEST(Symbols, AreDemangled) {
  EXPECT_EQ(demangle("_ZN4wave4Grid5solveEPFviEi"), "wave::Grid::solve");
  EXPECT_EQ(demangle("__ocean_MOD_advect"), "ocean::advect");
  EXPECT_EQ(demangle("read@@GLIBC_2.2.5"), "read");
}

TEST(GdbRemote, PassesOnNoOrderToKill) {
  for (const auto* order : {"k", "vKill;2a"}) {
    GdbRemoteFilter filter(0x2a, [] {});
    EXPECT_EQ(filter.from_gdb(gdb_packet("g") + gdb_packet(order)), gdb_packet("g"));
    EXPECT_TRUE(filter.was_told_to_kill());
  }
}

TEST(GdbRemote, TurnsAnInterruptIntoAStopOfOneProcess) {
  int stops = 0;
  GdbRemoteFilter filter(0x2a, [&] { ++stops; });
  EXPECT_EQ(filter.from_gdb("\x03"), "");
  EXPECT_EQ(stops, 0);
  const auto packets = gdb_packet("X10,1:\x03") + gdb_packet("Z0,400,1") + gdb_packet("Z0,500,1") +
                       gdb_packet("z0,400,1") + gdb_packet("vCont;c");
  EXPECT_EQ(filter.from_gdb(packets + "\x03"), packets);
  EXPECT_EQ(stops, 1);
  EXPECT_EQ(filter.from_server(gdb_packet("T11thread:2a;")), gdb_packet("T02thread:2a;"));
  EXPECT_THAT(filter.detach_packets(), ElementsAre(gdb_packet("z0,500,1"), gdb_packet("D;2a")));
}

}  // namespace
}  // namespace jobtop
