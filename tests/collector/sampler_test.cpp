#include "collector/sampling/sampler.hpp"
#include "collector/sampling/room_meter.hpp"

#include <fmt/format.h>

#include "collector/gpu/amd.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fake_kernel.hpp"

namespace jobtop {
namespace {

class JobSampler : public testing::Test {
 protected:
  static std::string in_job(const std::string& job, const std::string& step) {
    return fmt::format("0::/system.slice/slurmstepd.scope/{}/step_{}/user/task_0\n", job, step);
  }
  void start(const std::string& own_cgroup = in_job("job_7", "5")) {
    kernel->put(FakeKernel::kOwnPid,
                {.name = "jobtop-collecto", .cgroup = own_cgroup, .environment = "SLURM_JOB_ID=7 JOBTOP_HELPER=1"});
    sampler = std::make_unique<Sampler>(
        kernel, Scope{.kind = ScopeKind::kJob, .job_ids = {"7"}, .scheduler = SchedulerKind::kSlurm});
    sampler->sample();
  }
  NodeState next() {
    kernel->time += 1;
    return sampler->sample();
  }
  static std::string listing(const NodeState& node) {
    std::string text;
    for (const auto& process : node.processes) {
      text +=
          fmt::format("{}@{}{} ", process.id.pid, process.step, process.rank ? fmt::format("#{}", *process.rank) : "");
    }
    return text;
  }

  std::shared_ptr<FakeKernel> kernel = std::make_shared<FakeKernel>();
  std::unique_ptr<Sampler> sampler;
  FakeProcess rank{.cgroup = in_job("job_7", "0"), .environment = "SLURM_STEP_ID=0 SLURM_PROCID=3"};
};

TEST_F(JobSampler, FindsExactlyTheJobInEveryCgroupLayout) {
  const auto v1 = [](const std::string& job, const std::string& step) {
    return fmt::format("9:cpu:/\n4:freezer:/slurm_n1/uid_1000/{}/step_{}\n", job, step);
  };
  for (const auto& [place, ours, theirs] :
       std::vector<std::tuple<std::function<std::string(std::string, std::string)>, std::string, std::string>>{
           {in_job, "job_7", "job_70"}, {in_job, "s4SNKN57XZTE00", "s4SNKN57XZTE01"}, {v1, "job_7", "job_70"}}) {
    kernel->put(10, {.name = "bash", .cgroup = place(ours, "batch"), .environment = "SLURM_PROCID=0"});
    kernel->put(20, {.cgroup = place(ours, "0"), .environment = rank.environment});
    kernel->put(30, {.cgroup = place(theirs, "0"), .environment = rank.environment});
    kernel->put(40, {.name = "slurmstepd", .cgroup = place(ours, "0"), .uid = 0});
    kernel->put(50, {.name = "gdb", .cgroup = place(ours, "6"), .environment = "JOBTOP_HELPER=1"});
    kernel->put(60, {.name = "vim", .cgroup = "0::/user.slice\n", .state = 'S'});
    kernel->put(70, {.cgroup = "0::/user.slice\n", .environment = "OMPI_COMM_WORLD_RANK=1"});
    start(place(ours, "5"));
    EXPECT_EQ(listing(next()), "10@batch 20@0#3 70@outside#1 ") << place(ours, "0");
  }
}

TEST_F(JobSampler, WithoutCgroupsGoesByAncestryOrUnderHidepidByEnvironment) {
  kernel->put(5, {.name = "slurmstepd", .command = "slurmstepd: [7.2]", .uid = 0});
  kernel->put(6, {.name = "slurmstepd", .command = "slurmstepd: [8.batch stepmgr]", .uid = 0});
  kernel->put(10, {.ppid = 5});
  kernel->put(20, {.ppid = 6, .environment = "SLURM_JOB_ID=7"});
  kernel->put(30, {.ppid = 4444, .environment = "SLURM_JOB_ID=7 SLURM_STEP_ID=1 SLURM_PROCID=2"});
  start("");
  EXPECT_EQ(listing(next()), "10@2 30@1#2 ");
}

TEST_F(JobSampler, NoticesAParkedThreadWakingWithoutReadingItMeanwhile) {
  rank.threads = {{1, 0, "0"}, {1, 0, "2"}};
  kernel->put(20, rank);
  start();
  const auto run = [&](std::size_t thread) {
    rank.threads[thread].run_seconds += 0.5;
    rank.threads[thread].wait_seconds += 0.25;
    kernel->put(20, rank);
    return next().processes.at(0);
  };
  for (int sample = 0; sample < 5; ++sample) EXPECT_EQ(run(0).wait_percent, 25);
  EXPECT_EQ(kernel->reads[thread_path(20, 21, "schedstat")], 1);
  const auto woken = run(1);
  ASSERT_EQ(woken.threads.size(), 1U);
  EXPECT_EQ(woken.threads[0].affinity, CpuSet{2});
  EXPECT_EQ(woken.threads[0].cpu_percent, 50);
}

TEST_F(JobSampler, SeesASleeperLosePagesAtOnce) {
  rank.state = 'S';
  kernel->put(20, rank);
  start();
  EXPECT_EQ(next().processes.at(0).rss_bytes, 2 * kMiB);
  rank.rss = kMiB;
  kernel->put(20, rank);
  EXPECT_EQ(next().processes.at(0).rss_bytes, kMiB);
}

TEST_F(JobSampler, SurvivesWhatProcReallyHolds) {
  rank.name = "a) R 1 (\n\x1b\xff";
  rank.threads[0].run_seconds = 50;
  kernel->put(20, rank);
  start();
  rank.threads[0].run_seconds = 40;
  kernel->put(20, rank);
  auto process = next().processes.at(0);
  EXPECT_EQ(process.name, rank.name);
  EXPECT_EQ(process.cpu_percent, 0);
  EXPECT_EQ(process.read_bytes_per_second, std::nullopt);

  rank.command = "./after-exec";
  kernel->put(20, rank);
  EXPECT_EQ(next().processes.at(0).program->command, "./after-exec");

  rank.state = 'Z';
  rank.threads = {{40}, {0.9}};
  kernel->put(20, rank);
  process = next().processes.at(0);
  EXPECT_EQ(process.state, 'R');
  EXPECT_EQ(process.rss_bytes, 2 * kMiB);

  kernel->put(20, {.cgroup = in_job("job_8", "0"), .start_ticks = 999});
  EXPECT_EQ(listing(next()), "");
  kernel->put(30, rank);
  kernel->files.erase(process_path(30, "stat"));
  EXPECT_EQ(listing(next()), "");
}

TEST_F(JobSampler, ABlockedCommandLineCostsOnlyThatFigure) {
  kernel->put(20, rank);
  kernel->put(30, rank);
  kernel->blocking_pid = 20;
  start();
  const auto node = next();
  EXPECT_EQ(listing(node), "20@0 30@0#3 ");
  kernel->blocking_pid = 0;
  while (!next().processes.at(0).rank) usleep(1000);
}

TEST_F(JobSampler, CountsChildrenThatItNeverSaw) {
  kernel->put(20, rank);
  start();
  rank.children_ticks = static_cast<std::uint64_t>(2 * ticks_per_second());
  kernel->put(20, rank);
  EXPECT_EQ(next().job_cpu_percent, 200);
}

TEST_F(JobSampler, HandlesOfflineCpusAndThousands) {
  kernel = std::make_shared<FakeKernel>("0-2,4-2047");
  kernel->files["/sys/fs/cgroup/system.slice/slurmstepd.scope/job_7/cpuset.cpus.effective"] = "2-4,2000\n";
  start();
  const auto node = next();
  EXPECT_EQ(node.cpus.size(), 2047U);
  EXPECT_EQ(node.allocated_cpus().to_string(), "2,4,2000");
  EXPECT_EQ(node.cpus[0].busy_percent, std::nullopt);
}

TEST_F(JobSampler, JudgesMemoryAgainstTheLimitThatBinds) {
  const std::string job = "/sys/fs/cgroup/system.slice/slurmstepd.scope/job_7/";
  kernel->files[job + "memory.max"] = "1000\n";
  kernel->files[job + "memory.stat"] = "anon 300\nfile 500\nshmem 100\nanon_thp 7\npagetables 10\n";
  kernel->files[job + "memory.events"] = "oom 5\noom_kill 4\n";
  kernel->files[job + "step_0/memory.events"] = "oom_kill 1\n";
  kernel->files[job + "step_5/memory.events"] = "oom_kill 1\n";
  kernel->files[job + "step_0/user/memory.max"] = "320\n";
  kernel->files[job + "step_0/user/memory.stat"] = "anon 290\nfile 0\nshmem 0\n";
  kernel->put(20, rank);
  start();
  const auto memory = next().memory;
  EXPECT_EQ(memory.used_bytes, 410U);
  EXPECT_EQ(memory.cache_bytes, 400U);
  EXPECT_EQ(memory.limit_bytes, 1000U);
  EXPECT_EQ(memory.oom_kills, 3U);
  EXPECT_EQ(memory.unclaimed_oom_kills, 2U);
  EXPECT_EQ(memory.tightest_limit.value_or(MemoryLimit()).name(), "the limit of step 0");
}

TEST(AmdGpus, AreReadFromSysfsAndFdinfo) {
  FakeKernel kernel;
  const std::string card = "/sys/class/drm/card1/device/";
  kernel.files[card + "uevent"] = "DRIVER=amdgpu\nPCI_SLOT_NAME=0000:c1:00.0\n";
  kernel.files[card + "gpu_busy_percent"] = "87\n";
  kernel.files[card + "mem_info_vram_used"] = "4096\n";
  kernel.files[card + "hwmon/hwmon3/power1_average"] = "310000000\n";
  kernel.files["/sys/class/drm/card0/device/uevent"] = "DRIVER=ast\n";
  for (const std::string descriptor : {"5", "6"}) {
    kernel.files["/proc/20/fd/" + descriptor] = "/dev/dri/renderD128";
    kernel.files["/proc/20/fdinfo/" + descriptor] =
        "drm-pdev:\t0000:c1:00.0\ndrm-client-id:\t9\ndrm-memory-vram:\t2048 KiB\n";
  }
  const auto gpus = read_amd_gpus(kernel, find_amd_gpus(kernel), {20}).gpus;
  ASSERT_EQ(gpus.size(), 1U);
  EXPECT_EQ(gpus[0].id, "0000:c1:00.0");
  EXPECT_EQ(gpus[0].busy_percent, 87);
  EXPECT_EQ(gpus[0].power_watts, 310);
  EXPECT_EQ(gpus[0].memory_total_bytes, std::nullopt);
  EXPECT_EQ(gpus[0].users.value_or(std::vector<GpuUser>()).at(0).memory_bytes, 2 * kMiB);
}

TEST_F(JobSampler, FindsARankBehindALargeEnvironment) {
  rank.environment = "MODULES=" + std::string(700'000, 'x') + " " + rank.environment;
  kernel->put(20, rank);
  start();
  EXPECT_EQ(listing(next()), "20@0#3 ");
}

TEST_F(JobSampler, TellsWhichOfTwoNamesakesUsesMpi) {
  kernel->put(20, rank);
  rank.environment = "SLURM_STEP_ID=0 SLURM_PROCID=4";
  kernel->put(30, rank);
  kernel->files["/proc/20/maps"] = "1-2 r-xp 0 0:1 5 /usr/lib/libmpi.so.40\n";
  start();
  const auto node = next();
  EXPECT_TRUE(node.processes.at(0).uses_mpi);
  EXPECT_FALSE(node.processes.at(1).uses_mpi);
}

TEST_F(JobSampler, RoomIsWhatTheJobsLimitLeavesBesideCache) {
  const std::string job = "/sys/fs/cgroup/system.slice/slurmstepd.scope/job_7/";
  kernel->files[job + "memory.max"] = kernel->files[job + "memory.current"] = "1000\n";
  kernel->files[job + "memory.stat"] = "anon 300\nfile 690\nshmem 100\npagetables 10\n";
  start();
  RoomMeter room(*kernel);
  EXPECT_EQ(room.tightest().value_or(MemoryLimit()).headroom(), 590U);
  kernel->files[job + "memory.swap.current"] = "4096\n";
  EXPECT_FALSE(room.tightest());
}

}  // namespace
}  // namespace jobtop
