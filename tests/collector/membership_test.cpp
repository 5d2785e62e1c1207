#include <fmt/format.h>

#include "collector/sampling/sampler.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fake_kernel.hpp"

namespace jobtop {
namespace {

// Each process that is shown, with its rank.
std::string members_of_job(SchedulerKind scheduler, const std::string& id, const std::vector<FakeProcess>& processes) {
  const auto kernel = std::make_shared<FakeKernel>();
  kernel->put(FakeKernel::kOwnPid, {.name = "jobtop-collecto", .environment = "JOBTOP_HELPER=1"});
  Pid pid = 20;
  for (auto process : processes) {
    process.state = 'S';
    kernel->put(pid++, process);
  }
  Sampler sampler(kernel, {.kind = ScopeKind::kJob, .job_ids = {id}, .scheduler = scheduler});
  sampler.sample();
  kernel->time += 1;
  std::string text;
  for (const auto& process : sampler.sample().processes) {
    text += fmt::format("{}{} ", process.id.pid, process.rank ? fmt::format("#{}", *process.rank) : "");
  }
  return text;
}

TEST(Memberships, PbsByVariableCgroupOrParent) {
  EXPECT_EQ(members_of_job(SchedulerKind::kPbs, "7[2]",
                           {{.environment = "PBS_JOBID=7[2].server PALS_RANKID=5 PALS_APID=a"},
                            {.environment = "PBS_JOBID=7[3].server PALS_RANKID=5 PALS_APID=b"},
                            {.name = "helper", .ppid = 20}}),
            "20#5 22#5 ");
  EXPECT_EQ(members_of_job(SchedulerKind::kPbs, "7[2]",
                           {{.cgroup = "4:memory:/pbs_jobs.service/jobid/7[2].server\n"},
                            {.cgroup = "4:memory:/pbs_jobs.service/jobid/17.server\n"}}),
            "20 ");
}

TEST(Memberships, GridEngineTellsTasksApartAndIgnoresAStrangersJobId) {
  EXPECT_EQ(members_of_job(SchedulerKind::kGridEngine, "7.2",
                           {{.environment = "JOB_ID=7 SGE_TASK_ID=2"}, {.environment = "JOB_ID=7 SGE_TASK_ID=3"}}),
            "20 ");
  EXPECT_EQ(members_of_job(SchedulerKind::kGridEngine, "7",
                           {{.environment = "JOB_ID=7"}, {.environment = "JOB_ID=7 SGE_TASK_ID=undefined"}}),
            "21 ");
}

TEST(Memberships, LsfCountsItsTasksFromOne) {
  EXPECT_EQ(members_of_job(SchedulerKind::kLsf, "7",
                           {{.environment = "LSB_JOBID=7 LSB_JOBINDEX=0 LSF_PM_TASKID=3"},
                            {.environment = "LSB_JOBID=7 LSB_JOBINDEX=1"}}),
            "20#2 ");
}

TEST(Memberships, FluxKnowsABatchJobsRanksAndNotItsBrokersHelpers) {
  const std::string outer = "FLUX_JOB_ID=f8 FLUX_TASK_RANK=0";
  EXPECT_EQ(members_of_job(SchedulerKind::kFlux, "7",
                           {{.name = "flux-broker-0", .environment = outer},
                            {.name = "python3", .ppid = 20, .environment = outer},
                            {.name = "flux-shell", .ppid = 20, .environment = "FLUX_ENCLOSING_ID=f8"},
                            {.ppid = 22, .environment = "FLUX_JOB_ID=f9 FLUX_JOB_ID_PATH=/f8/f9 FLUX_TASK_RANK=4"},
                            {.environment = "FLUX_JOB_ID=f9 FLUX_TASK_RANK=4"}}),
            "20 21 22 23#4 ");
}

}  // namespace
}  // namespace jobtop
