#include <fmt/format.h>

#include "tests/support/checks.hpp"
#include "viewer/scheduler/slurm/slurm_jobs.hpp"
#include "viewer/transport/srun/srun_probe.hpp"

namespace jobtop {
namespace {

std::string delimited(std::string text) {
  std::replace(text.begin(), text.end(), '|', '\x1f');
  return text + '\n';
}

ScheduledJob queued_job(std::string_view state, std::string_view task, std::string_view output) {
  return parse_jobs(delimited(fmt::format("9|7_{0}|N/A|N/A|{1}|n1|1000|ada|1:02|9:00|None|1|n1|N/A|N/A|N/A|N/"
                                          "A|0|0|2|7|{0}|/o|{2}|{2}|1||N/A|wave|",
                                          task, state, output)))
      .at(0);
}

TEST(Slurm, JoinsTheComponentsOfAJob) {
  const auto jobs = parse_jobs(delimited("4|3+1|3|1|RUNNING|n3|1000|ada|1:02|UNLIMITED|None|1|n3|gres:gpu:1|N/A|N/A|N/"
                                         "A|0|0|0|4|N/A|/o|/o/b|/o/b|1||N/A|two|") +
                               delimited("3|3+0|3|0|RUNNING|n[1-2]|1000|ada|1-00:01:02|2-00:00:00|None|1|n1|N/A|N/A|N/"
                                         "A|N/A|0|253|0|3|N/A|/o|/o/%x-%4j-%N.out|err|1||N/A|wave|"));
  ASSERT_EQ(jobs.size(), 1U);
  EXPECT_THAT(jobs[0].log_paths, ElementsAre("/o/wave-0003-n1.out", "/o/err"));
  EXPECT_THAT(jobs[0].nodes, ElementsAre("n1", "n2", "n3"));
  EXPECT_EQ(jobs[0].info.elapsed, 86462);
  EXPECT_TRUE(jobs[0].has_oom_mark && jobs[0].asked_for_gpus);
  EXPECT_THAT(select_job(jobs, "3+1").value_or(ScheduledJob()).member_ids, ElementsAre("4"));
}

TEST(Slurm, TakesAHeldOrUnknownStateForWaiting) {
  for (const auto* state : {"EXPEDITING", "RESV_DEL_HOLD", "SPECIAL_EXIT", "NOT_YET_INVENTED"}) {
    EXPECT_EQ(queued_job(state, "N/A", "").info.phase, JobPhase::kPending) << state;
  }
}

TEST(Slurm, CountsTheWaitingTasksOfAnArray) {
  EXPECT_EQ(queued_job("PENDING", "1-199:3%1", "").info.task_count, 67U);
  EXPECT_EQ(queued_job("PENDING", "1,4-6", "").info.task_count, 4U);
}

TEST(Slurm, FindsTheLogOfAnArrayTask) {
  EXPECT_THAT(queued_job("RUNNING", "23", "/o/slurm-9.out").log_paths, ElementsAre("/o/slurm-7_23.out"));
  EXPECT_THAT(queued_job("RUNNING", "23", "%b/%A-%3a.%r").log_paths, ElementsAre("/o/3/7-023.2"));
  EXPECT_THAT(queued_job("RUNNING", "N/A", "a\\%j").log_paths, ElementsAre("/o/a%j"));
}

TEST(Slurm, FindsTheLogOfAForgottenJob) {
  const auto logs_with = [](const std::string& names, const std::string& values) {
    return parse_accounted_jobs(delimited("JobID|JobIDRaw|State|NodeList|WorkDir|JobName|" + names) +
                                delimited("7_3|9|CANCELLED by 5|n[4-5]|/o|wave|" + values))
        .at(0)
        .log_paths;
  };
  EXPECT_THAT(logs_with("StdOut|StdErr|Restarts", "%x-%j.%r|/e/%N|1"), ElementsAre("/o/wave-9.1", "/e/n4"));
  EXPECT_THAT(logs_with("SubmitLine", "sbatch --output=%a.log -e err job.sh"), ElementsAre("/o/3.log", "/o/err"));
  EXPECT_THAT(logs_with("SubmitLine", "sbatch job.sh"), ElementsAre("/o/slurm-7_3.out"));
  EXPECT_THAT(sacct_command({"9"}, "JobID  StdOut\nSubmitLine").back(), testing::EndsWith("JobName,StdOut,SubmitLine"));
}

TEST(Slurm, AddsUpStepsThatSharedANodeAndATime) {
  const auto job =
      parse_accounted_jobs(
          delimited("JobID|JobIDRaw|State|JobName|AllocTRES|Start|End|NodeList|NTasks|TotalCPU|MaxRSS|TRESUsageInTot\n"
                    "7|7|COMPLETED|wave|cpu=8,mem=2G,node=2|T0|T9|n[1-2]||9:00||\n"
                    "7.batch|7.batch|COMPLETED|batch||T0|T9|n1|1|00:00.500|10M|cpu=0,mem=10M\n"
                    "7.0|7.0|COMPLETED|first||T0|T4|n[1-2]|4|01:00|100M|cpu=0,mem=380M\n"
                    "7.1|7.1|COMPLETED|second||T4|T9|n1|1|1-00:00:00|150M|cpu=0,mem=150M\n"
                    "7.2|7.2|COMPLETED|third||T4|T4|n2|1|00:00|205M|cpu=0,mem=205M\n"
                    "7.3|7.3|COMPLETED|jobtop||T1|T2|n[1-2]|8|00:03|90M|cpu=0,mem=180M"))
          .at(0)
          .info;
  EXPECT_EQ(job.usage.peak_bytes, 210 * kMiB);
  EXPECT_EQ(job.usage.cpu_time, 86460.5);
  EXPECT_EQ(job.usage.most_tasks, 4U);
  EXPECT_EQ(job.held.memory_bytes, kGiB);
}

TEST(Slurm, ReadsWhatAJobHasAndUsesOfEachNode) {
  auto shares = parse_node_shares(
      "   NumNodes=3\n     Nodes=n[1-2] CPU_IDs=0 Mem=256 GRES=nic:1,gpu:a100:2(IDX:0,3),gpu:v100:1(IDX:4)\n"
      "     Nodes=n3 CPU_IDs=0-1 Mem=512 GRES=\n");
  EXPECT_EQ(std::pair(shares["n2"].gpus, shares["n3"].memory_bytes), std::pair(3U, 512 * kMiB));
  auto usage = parse_node_usage("1.extern|n[1-3]|3|cpu=0,mem=3M|1M\n1.0|n[1-2]|4|cpu=0,mem=524288K,vmem=1G|300M\n");
  EXPECT_EQ(usage["n2"].task_peak_bytes, 300 * kMiB);
  EXPECT_EQ(usage["n1"].resident_bytes, 257 * kMiB);
  EXPECT_FALSE(usage["n3"].has_step);
  EXPECT_THAT(parse_silent_nodes(
                  "sstat: error: slurm_job_step_stat: unknown return given from n2: 9001 rc = Communication connection "
                  "failure\n"
                  "sstat: error: slurm_job_step_stat: there was an error with the request to n3 rc = Invalid job id\n"),
              ElementsAre("n2"));
}

TEST(Slurm, TellsTheLastTaskOfAnArrayFromItsSiblings) {
  EXPECT_EQ(lines_of_jobs("70.batch|n1\n7.batch|n2\n7.0|n2\n8.0|n3\n", {"7"}), "7.batch|n2\n7.0|n2\n");
  EXPECT_EQ(lines_of_jobs("JobId=8 A=7\n Nodes=n1\n\nJobId=7 A=7\n Nodes=n2\n", {"7"}), "JobId=7 A=7\n Nodes=n2\n");
}

TEST(Slurm, TrustsASumOfRssOnlyNearTheLimitAndWithoutCache) {
  const auto is_full = [](Bytes megabytes) { return may_be_full({true, megabytes * kMiB, 2}, 256 * kMiB, 6 * kMiB); };
  EXPECT_THAT((std::array{is_full(240), is_full(265), is_full(3000)}), ElementsAre(false, true, false));
  const std::string limited =
      "\nConstrainRAMSpace = yes\nAllowedRAMSpace = 100.0%\nJobAcctGatherType = jobacct_gather/";
  EXPECT_TRUE(usage_shows_danger(limited + "linux\n"));
  EXPECT_FALSE(usage_shows_danger(limited + "cgroup\n"));
  EXPECT_FALSE(usage_shows_danger("\nJobAcctGatherType = jobacct_gather/linux\n"));
}

}  // namespace
}  // namespace jobtop
