#include "common/rules/engine.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/nodes.hpp"

namespace jobtop {
namespace {

ProcessState& add_waiter(NodeState& node, Pid pid, const std::string& name, Blocker blocker, float asleep_for = 3600) {
  auto& process = add_process(node, pid, name, name, "0");
  blocker.tid = pid;
  process.blocker = std::move(blocker);
  process.step = "batch";
  process.idle_seconds = asleep_for;
  process.age = process.still_for = asleep_for;
  return process;
}

TEST(Waiting, AChainIsToldOnceFromItsLockToItsRootWithTheTimeBeforeWeCame) {
  auto node = make_node(1, 1);
  add_waiter(node, 1, "bash", {BlockerKind::kChild, 0, "its child", "", 3});
  add_waiter(node, 2, "loader", {BlockerKind::kConnect, 0, "10.1.1.1:443 to take its connection"});
  for (const Pid pid : {3, 4, 5}) {
    add_waiter(node, pid, "train", {BlockerKind::kFileLock, 0, "a lock on /c", "/c", 2}, 10800);
  }
  const auto state = judge_for({node}, 1);
  ASSERT_EQ(verdict_of(state), "stalled warning");
  EXPECT_EQ(state.findings[0].summary,
            "train (PID 3) has waited 3.0 h for a lock on /c; loader (PID 2) holds it, and waits for 10.1.1.1:443 to "
            "take its connection");
  EXPECT_THAT(state.findings[0].evidence, HasSubstr("2 train processes wait behind"));
  EXPECT_THAT(state.findings[0].cause, HasSubstr("does not answer"));
}

TEST(Waiting, AHeadJobThatWakesOnATimerStaysInfo) {
  const auto verdict = [](float asleep_for, Seconds age, std::optional<float> timeout = {}) {
    auto node = make_node(1, 1);
    add_waiter(node, 1, "snakemake", {.kind = BlockerKind::kTimer, .what = "a timer", .timeout = timeout}, asleep_for)
        .age = age;
    return verdict_of(judge_for({node}, 3));
  };
  EXPECT_EQ(verdict(0, 9000), "stalled info");
  EXPECT_EQ(verdict(290, 9000), "stalled info");
  EXPECT_EQ(verdict(290, 291), "stalled warning");
  EXPECT_EQ(verdict(290, 291, 300), "stalled info");
  EXPECT_EQ(verdict(290, 9000, 86400), "stalled warning");
  EXPECT_EQ(verdict(3600, 9000), "stalled warning");
}

TEST(Waiting, AServerThatIsCalledNowAndThenGetsNoCause) {
  const auto cause = [](float asleep_for) {
    auto node = make_node(1, 1);
    add_waiter(node, 1, "server", {BlockerKind::kListen, 0, "a connection", "0.0.0.0:80"}, asleep_for).age = 900;
    return judge_for({node}, 3).findings.at(0).cause;
  };
  EXPECT_EQ(cause(2), "");
  EXPECT_EQ(cause(800), "");
}

TEST(Waiting, AnyGraphOfWaitsGivesOneFinding) {
  EXPECT_TRUE(rc::check([] {
    auto node = make_node(1, 1);
    bool waits_for_file = false;
    for (Pid pid = 1; pid < 9; ++pid) {
      const auto kind = static_cast<BlockerKind>(*rc::gen::resize(100, rc::gen::inRange(0, 19)));
      waits_for_file = waits_for_file || kind == BlockerKind::kFile;
      add_waiter(node, pid, "tool", {kind, 0, "something", "", *rc::gen::resize(100, rc::gen::inRange(0, 11))});
    }
    RC_ASSERT(verdict_of(judge_for({node}, 1)) == (waits_for_file ? "io-stall warning" : "stalled warning"));
  }));
}

JobState ranks_in(const std::vector<std::string>& calls, int seconds) {
  auto node = make_node(1, static_cast<std::uint32_t>(calls.size()));
  for (Rank rank = 0; rank < calls.size(); ++rank) {
    auto& process = add_rank(node, rank, {{std::to_string(rank)}});
    set_mpi_share(process, 100);
    process.mpi_call = calls[rank];
    process.in_mpi_call_for = seconds;
  }
  return judge_for({node}, 3);
}

TEST(MpiDeadlock, IsOnlyInCallsThatCannotCompleteEachOther) {
  const auto state = ranks_in({"MPI_Allreduce", "MPI_Allreduce", "MPI_Recv at halo.c:41", "MPI_Allreduce"}, 10);
  ASSERT_EQ(verdict_of(state), "stalled warning 2");
  EXPECT_EQ(state.findings[0].summary, "rank 2 is in MPI_Recv at halo.c:41; the other 3 are in MPI_Allreduce");
  EXPECT_EQ(verdict_of(ranks_in({"MPI_Send", "MPI_Send"}, 3)), "stalled info 0-1");
  EXPECT_THAT(ranks_in({"MPI_Finalize", "MPI_Bcast"}, 10).findings.at(0).remedy, HasSubstr("MPI_Abort"));
  EXPECT_EQ(verdict_of(ranks_in({"MPI_Bcast", "MPI_Barrier"}, 30)), "stalled info 1");
  EXPECT_EQ(verdict_of(ranks_in({"MPI_Alltoall", "MPI_Alltoall"}, 999)), "stalled info 0-1");
  EXPECT_EQ(verdict_of(ranks_in({"MPI_Send", "MPI_Recv"}, 999)), "stalled info 1");
  EXPECT_EQ(verdict_of(ranks_in({"MPI_Recv", ""}, 999)), "mpi-bound info 0-1");
}

TEST(MpiDeadlock, SaysWhichRanksHaveNotBeenSampled) {
  std::vector<std::string> calls(16, "MPI_Allreduce");
  calls[9].clear();
  EXPECT_EQ(ranks_in(calls, 10).findings.at(0).summary, "15 ranks are in MPI_Allreduce");
  calls[2] = "MPI_Recv";
  const auto finding = ranks_in(calls, 10).findings.at(0);
  EXPECT_EQ(finding.summary, "rank 2 is in MPI_Recv; 14 others are in MPI_Allreduce");
  EXPECT_THAT(finding.evidence, HasSubstr("The call of rank 9 is not known yet."));
}

TEST(Limit, NeedsARiseThatIsTheJobsOwnOrTheLimitItself) {
  const auto verdict = [](Resource resource, std::uint64_t rise) {
    auto node = make_node(1, 1);
    add_rank(node, 0, {{"0"}});
    return verdict_of(judge_for({node}, 5, [&](NodeState& sample, std::size_t /*node*/, int second) {
      auto& now = (sample.resources = {resource}).front();
      now.used += rise * static_cast<std::uint64_t>(second);
      now.time = second;
    }));
  };
  EXPECT_EQ(verdict({ResourceKind::kOpenFiles, 800, 1024}, 10), "limit warning");
  EXPECT_EQ(verdict({ResourceKind::kOpenFiles, 600, 1024}, 10), "limit info");
  EXPECT_EQ(verdict({ResourceKind::kOpenFiles, 1000, 1024}, 0), "");
  EXPECT_EQ(verdict({ResourceKind::kCgroupTasks, 64, 64}, 0), "limit warning");
  Resource shared{
      .kind = ResourceKind::kSpace, .used = 90 * kGiB, .limit = 100 * kGiB, .place = "/scratch", .own_rate = 80.0F};
  EXPECT_EQ(verdict(shared, 100 * kMiB), "");
  shared.own_rate = 90 * kMiB;
  EXPECT_EQ(verdict(shared, 100 * kMiB), "limit warning");
}

TEST(Waiting, ForADeadLustreServerIsAStallOfIoInAnyState) {
  auto node = make_node(1, 1);
  auto& process = add_waiter(node, 1, "solve", {BlockerKind::kFile, 0, "the file /scratch/in", "/scratch/in"}, 120);
  std::tie(process.state, process.wchan) = std::pair('I', "ptlrpc_set_wait");
  const auto state = judge_for({node}, 3);
  ASSERT_EQ(verdict_of(state), "io-stall warning");
  EXPECT_THAT(state.findings[0].cause, HasSubstr("a Lustre server"));
}

TEST(PollingAfterAnError, IsNoStallOfAWorkflowsHead) {
  const auto verdict = [](const char* command) {
    auto node = make_node(1, 1);
    auto& poller = add_process(node, 50, "python3", command, "0");
    poller.blocker = Blocker{.kind = BlockerKind::kTimer, .timeout = 10};
    poller.age = 600;
    node.log = LogState{.last_error = "Error in rule align:", .ends_in_error = true};
    return verdict_of(judge_for({node}, 70));
  };
  EXPECT_THAT(verdict("python3 client.py"), HasSubstr("stalled warning"));
  EXPECT_THAT(verdict("python3 /env/bin/snakemake --keep-going"), ::testing::Not(HasSubstr("stalled warning")));
}

}  // namespace
}  // namespace jobtop
