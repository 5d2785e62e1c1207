#include <fmt/format.h>

#include <csignal>

#include "common/advice/scheduler_advice.hpp"
#include "common/base/host_list.hpp"
#include "tests/support/checks.hpp"
#include "viewer/advice/next_request.hpp"
#include "viewer/scheduler/job_records.hpp"
#include "viewer/scheduler/replies.hpp"

namespace jobtop {
namespace {

std::string reply_in(const std::string& file) { return read_user_file(JOBTOP_TEST_DATA "/schedulers/" + file, kMiB); }

ScheduledJob job_among(const std::vector<ScheduledJob>& jobs, std::string_view id) {
  const auto found = std::find_if(jobs.begin(), jobs.end(), [&](auto& job) { return job.info.id == id; });
  if (found == jobs.end()) throw std::runtime_error(fmt::format("no job {}", id));
  return *found;
}

TEST(JobIds, MeanTheSameInEverySpelling) {
  for (const auto* id : {"7_3", "7.3", "7[3]", "7[3].pbs-1.example.org"}) EXPECT_TRUE(is_same_job(id, "7_3")) << id;
  for (const auto* id : {"7", "7[]", "7[].server", "7.server", "ƒ8", "f8"}) EXPECT_TRUE(is_same_job(id, "7")) << id;
  EXPECT_FALSE(is_same_job("7+1", "7_1"));
  for (const auto* id : {"", "7.", "7_", "7[", "7[3", "7.2-6:1", "7[1-3]", "7_[1-3]", "-7", "7.a;b", "7[x]", "ƒ0"}) {
    EXPECT_FALSE(is_job_id(id)) << id;
  }
  EXPECT_EQ(tasks_in("7_[5,9-11%2]").to_string(), "5,9-11");
  EXPECT_EQ(tasks_in("7[1-3].server").to_string(), "1-3");
  EXPECT_EQ(tasks_in("7.3-9:3,20").to_string(), "3,6,9,20");
}

TEST(Pbs, ReadsChunksArraysAndEnds) {
  const auto jobs = parse_pbs_jobs(reply_in("pbs-qstat.txt"), "\x1f");
  const auto wave = job_among(jobs, "6.login");
  EXPECT_TRUE(wave.info.is_running());
  EXPECT_THAT(wave.nodes, testing::UnorderedElementsAre("n1", "n2"));
  EXPECT_EQ(wave.shares.at("n1").cpus + wave.shares.at("n2").cpus, 3U);
  EXPECT_EQ(wave.shares.at("n1").memory_bytes.value_or(0) + wave.shares.at("n2").memory_bytes.value_or(0), 700 * kMiB);
  EXPECT_EQ(wave.info.time_limit, 600);
  EXPECT_THAT(wave.member_ids, ElementsAre("6"));
  EXPECT_THAT(wave.log_paths, ElementsAre("/home/ada/wave.o6", "/home/ada/wave.e6"));
  EXPECT_THAT(job_among(jobs, "1.login").log_paths, ElementsAre("/home/ada/a.sh.o1"));

  EXPECT_EQ(job_among(jobs, "7[1].login").info.array_id, "7[].login");
  EXPECT_EQ(job_among(jobs, "7[2-5].login").info.task_count, 4U);
  EXPECT_THAT(job_among(jobs, "3.login").info.plain_reason, HasSubstr("can never start (Insufficient"));
  EXPECT_THAT(job_among(jobs, "8.login").info.plain_reason, HasSubstr("qrls"));

  EXPECT_EQ(job_among(jobs, "1.login").info.outcome, EndCause::kCancelled);
  EXPECT_EQ(job_among(jobs, "2[1].login").info.outcome, EndCause::kCompleted);
  EXPECT_EQ(job_among(jobs, "2[1].login").info.usage.peak_bytes, 6020 * kKiB);
  EXPECT_EQ(job_among(jobs, "2[2].login").wait_status, 1 << 8);
  EXPECT_EQ(job_among(jobs, "4.login").info.outcome, EndCause::kTimeLimit);
  // The status is that of the login shell, which has seen the script crash.
  EXPECT_EQ(job_among(jobs, "5.login").wait_status, (128 + SIGSEGV) << 8);
  // A variable of job 2 has this in it.
  EXPECT_THAT(error_of<std::runtime_error>([&] { job_among(jobs, "77.login"); }), HasSubstr("no job"));
}

TEST(GridEngine, CountsSlotsAndReadsItsAccounts) {
  const auto jobs = parse_grid_engine_jobs(reply_in("grid-engine-qstat.xml"));
  const auto wave = job_among(jobs, "7");
  EXPECT_THAT(wave.nodes, ElementsAre("n1", "n2"));
  EXPECT_EQ(wave.shares.at("n1").cpus, 2U);
  EXPECT_EQ(wave.shares.at("n2").cpus, 1U);
  EXPECT_EQ(wave.info.time_limit, 600);
  EXPECT_EQ(wave.info.held.form, "mpi");
  EXPECT_THAT(job_among(jobs, "8.1").member_ids, ElementsAre("8.1"));
  EXPECT_EQ(job_among(jobs, "8.3-9:2").info.task_count, 4U);
  EXPECT_THAT(job_among(jobs, "9").info.plain_reason, HasSubstr("is held"));

  const auto ended = parse_grid_engine_accounts(reply_in("grid-engine-qacct.txt"));
  ASSERT_EQ(ended.size(), 3U);
  EXPECT_EQ(job_among(ended, "4").wait_status, SIGKILL);
  EXPECT_EQ(job_among(ended, "4").info.time_limit, 3);
  EXPECT_EQ(job_among(ended, "5").wait_status, 3 << 8);
  EXPECT_EQ(job_among(ended, "6").info.outcome, EndCause::kCompleted);
  EXPECT_EQ(job_among(ended, "6").info.elapsed, 3);
  EXPECT_EQ(job_among(ended, "6").nodes.size(), 2U);
}

TEST(GridEngine, ForgetsAnEarlierJobOfTheSameNumber) {
  const auto accounts = reply_in("grid-engine-qacct.txt");
  const auto earlier = replaced(replaced(accounts, " 2026", " 2025"), "ru_wallclock ", "ru_wallclock 99");
  EXPECT_EQ(job_among(parse_grid_engine_accounts(earlier + accounts), "6").info.elapsed, 3);
}

TEST(Flux, ReadsStatesAndEnds) {
  const auto jobs = parse_flux_jobs(reply_in("flux-jobs.json"));
  const auto wave = job_among(jobs, "ƒ5w9TK9JP");
  EXPECT_THAT(wave.nodes, ElementsAre("n1", "n2"));
  EXPECT_THAT(wave.member_ids, ElementsAre("10893194690560"));
  EXPECT_TRUE(is_same_job(wave.info.id, "10893194690560"));
  EXPECT_EQ(wave.info.time_limit, 600);
  EXPECT_THAT(job_among(jobs, "ƒ5wJW8m4T").info.plain_reason, HasSubstr("is held"));
  EXPECT_EQ(job_among(jobs, "ƒ5vye1u5y").info.outcome, EndCause::kTimeLimit);
  EXPECT_EQ(job_among(jobs, "ƒ5MGSf4Mm").info.outcome, EndCause::kCancelled);
  EXPECT_EQ(job_among(jobs, "ƒ5c1HQwqq").wait_status, 3 << 8);
  EXPECT_EQ(job_among(jobs, "ƒzERGy5").info.outcome, EndCause::kCompleted);
}

TEST(Lsf, ReadsBothFormsOfEachField) {
  const auto jobs = parse_lsf_jobs(reply_in("lsf-bjobs.json"));
  ASSERT_EQ(jobs.size(), 4U);
  const auto wave = job_among(jobs, "41");
  EXPECT_EQ(wave.shares.at("n1").cpus, 4U);
  EXPECT_EQ(wave.info.time_left(), 3600 - 75);
  EXPECT_EQ(wave.info.usage.peak_bytes, std::nullopt) << "it is the sum over two hosts";
  EXPECT_THAT(wave.log_paths, ElementsAre("/home/ada/wave.41.out"));
  const auto task = job_among(jobs, "42[1]");
  EXPECT_EQ(task.info.outcome, EndCause::kOutOfMemory);
  EXPECT_EQ(task.info.time_limit, 5400);
  EXPECT_EQ(task.info.usage.cpu_time, 200.5);
  EXPECT_EQ(task.info.held.memory_bytes, kGiB);
  EXPECT_THAT(task.log_paths, ElementsAre("/scratch/42-1.out", "/home/ada/err"));
  EXPECT_EQ(job_among(jobs, "42[2-3]").info.task_count, 2U);
  EXPECT_THAT(job_among(jobs, "43").nodes, IsEmpty());
}

TEST(SchedulerReplies, SurviveDamage) {
  const auto pbs = reply_in("pbs-qstat.txt");
  const std::vector replies{pbs.substr(pbs.find("Job Id: 5.")), reply_in("grid-engine-qstat.xml"),
                            reply_in("grid-engine-qacct.txt"), reply_in("flux-jobs.json"), reply_in("lsf-bjobs.json")};
  EXPECT_TRUE(rc::check([&](const std::string& noise, std::uint8_t length) {
    auto text = *rc::gen::elementOf(replies);
    text.replace(*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, text.size())), length % 16U,
                 noise.substr(0, 8));
    for (const auto& jobs :
         {parse_pbs_jobs(text, "\x1f"), parse_grid_engine_jobs(text), parse_grid_engine_accounts(text),
          read_reply("", [&] { return parse_flux_jobs(text); }).jobs,
          read_reply("", [&] { return parse_lsf_jobs(text); }).jobs}) {
      for (const auto& job : jobs) {
        RC_ASSERT(std::all_of(job.nodes.begin(), job.nodes.end(), is_host_name));
      }
    }
  }));
}

TEST(SchedulerReplies, LetNoPbsNameChangeAField) {
  EXPECT_TRUE(rc::check([](const std::string& noise) {
    const auto separator = new_separator();
    const auto name = replaced(noise, "\n", "\\n") + "\\\x1fJob_Owner=root@x|job_state=F\\";
    const auto jobs = parse_pbs_jobs(
        fmt::format("Job Id: 7.s{0}Job_Name={1}{0}Job_Owner=ada@login{0}job_state=R\n", separator, name), separator);
    RC_ASSERT(jobs.size() == 1U && jobs[0].info.name == name && jobs[0].info.user == "ada" &&
              jobs[0].info.is_running());
  }));
}

TEST(SchedulerReplies, AreRefusedWholeIfAnLsfNameBreaksOut) {
  const auto with_name = [](const std::string& name) {
    return read_reply(
        "", [&] { return parse_lsf_jobs(replaced(reply_in("lsf-bjobs.json"), "\"odd\"", '"' + name + '"')); });
  };
  EXPECT_EQ(with_name("a\n\x01\xff").jobs.size(), 4U);
  for (const auto* name :
       {R"(x","USER":"root)", R"(x"},{"JOBID":"5","USER":"root","A":")", R"(x"}],"Z":[{"A":")", "\""}) {
    EXPECT_THAT(with_name(name).trouble, HasSubstr("not in the form")) << name;
  }
}

TEST(NextRequests, AreInEachSchedulersWords) {
  const auto options = [](SchedulerKind kind, const HeldResources& held) {
    return join(request_options(kind, {.memory_bytes = 2 * kGiB, .cpus = 4, .task_cpus = 1, .time = 5400}, held), " ");
  };
  EXPECT_EQ(options(SchedulerKind::kPbs, {.nodes = 2, .cpus = 16, .form = "2:ncpus=8:mem=9gb:model=x"}),
            "-l 'select=2:ncpus=2:model=x:mem=2GB' -l walltime=1:30:00");
  EXPECT_EQ(options(SchedulerKind::kGridEngine,
                    {.nodes = 1, .cpus = 4, .memory_parts = 4, .limits_address_space = true, .form = "smp"}),
            "-l h_vmem=512M -l h_rt=1:30:00");
  EXPECT_EQ(options(SchedulerKind::kGridEngine, {.nodes = 2, .cpus = 16, .form = "mpi"}),
            "-l m_mem_free=2G -l h_rt=1:30:00");
  EXPECT_EQ(options(SchedulerKind::kFlux, {.nodes = 1, .cpus = 16}), "-n 4 -c 1 -t 90m");
  EXPECT_EQ(options(SchedulerKind::kLsf, {.nodes = 1, .cpus = 16}), "-M 2GB -R 'rusage[mem=2GB/host]' -W 1:30");
}

}  // namespace
}  // namespace jobtop
