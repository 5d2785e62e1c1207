#include "common/base/strings.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fake_cluster.hpp"
#include "tests/support/nodes.hpp"
#include "viewer/session/job_session.hpp"
#include "viewer/session/recorder.hpp"

#include <set>

namespace jobtop {
namespace {

class Session : public testing::Test {
 protected:
  void start() {
    auto settings = default_settings();
    settings.interval = 1;
    session = std::make_unique<JobSession>(clock, cluster->target(), settings);
    clock.pass(1);
  }
  std::string after(Seconds duration) {
    clock.pass(duration);
    std::vector<std::string> statuses;
    for (const auto& node : session->state().nodes) statuses.emplace_back(name_of(node.status));
    return join(statuses, " ");
  }
  void set_phase(JobPhase phase, const std::string& word) {
    cluster->job.info.phase = phase;
    cluster->job.info.state = word;
  }
  void tell_all_to_end() {
    for (const auto& node : cluster->job.nodes) cluster->say(node, Goodbye{ExitReason::kTerminated});
  }
  void set_empty(const std::string& node, bool is_empty) {
    cluster->nodes[node].summary.process_count = is_empty ? 0 : 1;
    cluster->nodes[node].probe.is_vacant = is_empty;
  }

  FakeClock clock;
  std::shared_ptr<FakeCluster> cluster = std::make_shared<FakeCluster>(clock);
  std::unique_ptr<JobSession> session;
};

TEST_F(Session, AHealthyHourTakesOneLaunchAndAPollAMinute) {
  start();
  EXPECT_EQ(after(3600), "ok ok ok");
  EXPECT_EQ(cluster->launches.size(), 1U);
  EXPECT_NEAR(cluster->polls, 59, 1);
  EXPECT_NEAR(cluster->heartbeats, 240, 3);
}

TEST_F(Session, ARecorderKeepsEverySampleOfEveryNode) {
  start();
  std::set<std::pair<std::string, Seconds>> sent;
  std::set<std::pair<std::string, Seconds>> kept;
  session->on_sample = [&](const Node& node) { sent.emplace(node.name, node.reported_at); };
  Recorder recorder(*session, [&](const JobState& state, bool /*is_urgent*/) {
    for (const auto& node : state.nodes) kept.emplace(node.name, node.reported_at);
  });
  clock.pass(20.5);
  session->refresh();
  recorder.keep_now();
  EXPECT_GE(sent.size(), 60U);
  EXPECT_THAT(kept, testing::IsSupersetOf(sent));
}

TEST_F(Session, ANodeFallsSilentIsLostAndReturns) {
  start();
  cluster->nodes["n2"] = {.probe = {.obstacle = "it does not answer"}, .is_reachable = false};
  EXPECT_EQ(after(5), "ok silent ok");
  EXPECT_EQ(after(600), "ok lost ok");
  EXPECT_EQ(session->state().nodes[1].note, "it does not answer");
  EXPECT_EQ(cluster->launches.size(), 1U);
  cluster->nodes["n2"] = {};
  EXPECT_EQ(after(47), "ok ok ok");
  EXPECT_THAT(cluster->launches.back().nodes, ElementsAre("n2"));
}

TEST_F(Session, RetriesOfAFailingLaunchGetRare) {
  for (const auto& node : cluster->job.nodes) cluster->nodes[node].is_reachable = false;
  start();
  EXPECT_EQ(after(3600), "lost lost lost");
  EXPECT_LE(cluster->launches.size(), 17U);
  EXPECT_EQ(session->total_failure(), "cannot watch n1 or any other node: the launcher failed");
}

TEST_F(Session, ALauncherThatDiesIsReplaced) {
  start();
  cluster->end_connections();
  EXPECT_EQ(after(1), "lost lost lost");
  EXPECT_EQ(after(3), "ok ok ok");
}

TEST_F(Session, BeingStoppedOurselvesLosesNoNode) {
  start();
  clock.jump(500);
  EXPECT_EQ(after(2), "ok ok ok");
  EXPECT_EQ(cluster->launches.size(), 1U);
}

TEST_F(Session, NodesThatLackTheCollectorAreSentItTogether) {
  cluster->nodes["n2"].has_collector = cluster->nodes["n3"].has_collector = false;
  start();
  EXPECT_EQ(after(1), "ok ok ok");
  EXPECT_EQ(cluster->open_connections(), "n[1-3] n[2-3]");
  EXPECT_EQ(cluster->launches.back().collector, "/here/collector");
  EXPECT_EQ(session->route_to("n3").collector, "/proc/9/exe");
}

TEST_F(Session, ASignalThatTheJobSurvivesEndsNoNodeForLong) {
  start();
  for (int signal = 0; signal < 5; ++signal) {
    tell_all_to_end();
    EXPECT_EQ(after(2), "ok ok ok");
  }
  cluster->say("n2", Goodbye{ExitReason::kTerminated});
  EXPECT_EQ(after(2), "ok ok ok");
}

TEST_F(Session, TheJobsEndIsNoticedAtOnceAndStartsNothing) {
  start();
  set_phase(JobPhase::kEnding, "COMPLETING");
  tell_all_to_end();
  EXPECT_EQ(after(3), "ended ended ended");
  set_phase(JobPhase::kEnded, "TIMEOUT");
  cluster->job.info.outcome = EndCause::kTimeLimit;
  clock.pass(5);
  EXPECT_EQ(session->state().postmortem.value_or(Postmortem()).cause, EndCause::kTimeLimit);
  EXPECT_EQ(cluster->launches.size(), 1U);
}

TEST_F(Session, ARequeuedJobIsFollowedToItsNewNodes) {
  start();
  tell_all_to_end();
  set_phase(JobPhase::kPending, "PENDING");
  cluster->job.nodes.clear();
  ++cluster->job.restarts;
  EXPECT_EQ(after(100), "ended ended ended");
  set_phase(JobPhase::kRunning, "RUNNING");
  cluster->job.nodes = {"n5"};
  EXPECT_EQ(after(33), "ok");
  EXPECT_EQ(cluster->open_connections(), "n5");
}

TEST_F(Session, ASuspendedJobLosesNoNodeAndGetsNoStep) {
  start();
  set_phase(JobPhase::kSuspended, "SUSPENDED");
  for (auto& node : cluster->nodes) node.second.is_reachable = false;
  EXPECT_EQ(after(3600), "silent silent silent");
  set_phase(JobPhase::kRunning, "RUNNING");
  for (auto& node : cluster->nodes) node.second.is_reachable = true;
  EXPECT_EQ(after(3), "ok ok ok");
  EXPECT_EQ(cluster->launches.size(), 1U);
}

TEST_F(Session, ASilentControllerIsSaidAndCostsNoNode) {
  start();
  cluster->controller_trouble = "no answer";
  EXPECT_EQ(after(70), "ok ok ok");
  EXPECT_THAT(session->state().notice, HasSubstr("controller does not answer"));
  cluster->controller_trouble.clear();
  clock.pass(62);
  EXPECT_EQ(session->state().notice, "");
}

TEST_F(Session, ANodeThatTheJobGivesBackIsForgotten) {
  start();
  cluster->job.nodes = {"n1", "n2"};
  cluster->nodes["n3"].probe.obstacle = "the job no longer has it";
  cluster->say("n3", Goodbye{ExitReason::kTerminated});
  EXPECT_EQ(after(2), "ok ok");
  EXPECT_EQ(after(600), "ok ok");
  EXPECT_EQ(cluster->open_connections(), "n[1-2]");
}

TEST_F(Session, NoStepStaysOnANodeWhereTheJobRunsNothing) {
  set_empty("n3", true);
  start();
  EXPECT_EQ(cluster->open_connections(), "n[1-2] n3");
  EXPECT_EQ(after(2), "ok ok ok");
  EXPECT_EQ(cluster->open_connections(), "n[1-2]");
  set_empty("n2", true);
  EXPECT_EQ(after(6), "ok ok ok");
  EXPECT_EQ(cluster->open_connections(), "n1");
  EXPECT_GT(session->state().nodes[2].report->summary.empty_for, 7);

  set_empty("n3", false);
  cluster->nodes["n1"].summary.newest_launch = 5;
  clock.pass(2);
  EXPECT_EQ(cluster->open_connections(), "n1 n3");
}

TEST_F(Session, LookingAtEmptyNodesTakesFewStepsEvenBesideATaskFarm) {
  set_empty("n3", true);
  start();
  for (int second = 0; second < 7200; ++second, clock.pass(1)) ++cluster->nodes["n1"].summary.newest_launch;
  EXPECT_LE(cluster->launches.size(), 22U);
}

TEST_F(Session, NothingStartsWhereThereIsNoRoom) {
  cluster->nodes["n2"].probe.full_at = {LimitScope::kJob, "", kGiB, kGiB - kMiB};
  start();
  EXPECT_EQ(after(600), "ok lost ok");
  EXPECT_EQ(cluster->open_connections(), "n[1,3]");
  EXPECT_EQ(verdict_of(session->state()), "memory-pressure critical");
}

TEST_F(Session, AfterMakingRoomACollectorReturnsSoonOnlyIfRoomIsKnown) {
  start();
  const Goodbye full{ExitReason::kLowMemory, "", MemoryLimit{LimitScope::kJob, "", kGiB, kGiB}};
  cluster->say("n1", full);
  cluster->say("n2", full);
  cluster->nodes["n1"].probe.has_room = true;
  EXPECT_EQ(after(10), "ok lost ok");
  EXPECT_EQ(after(280), "ok lost ok");
  EXPECT_EQ(after(15), "ok ok ok");
  EXPECT_EQ(verdict_of(session->state()), "");
}

TEST_F(Session, AnOomKillCountsOnlyIfItWasTheJobs) {
  cluster->job.has_oom_mark = true;
  start();
  clock.pass(5);
  EXPECT_EQ(verdict_of(session->state()), "");
  cluster->oom_kill_was_the_jobs = true;
  cluster->nodes["n1"].unclaimed_oom_kills = 1;
  clock.pass(3);
  EXPECT_EQ(verdict_of(session->state()), "oom-kill warning");
}

TEST_F(Session, ARequestEndsWhenItsNodesAnswerOrGo) {
  start();
  const auto replies = session->request_stacks(false);
  cluster->say("n1", StacksReply{1, {{.name = "wave"}}});
  cluster->say("n2", StacksReply{1, {}});
  EXPECT_FALSE(replies->is_complete());
  cluster->nodes["n3"].is_reachable = false;
  clock.pass(5);
  EXPECT_THAT(replies->problems, ElementsAre("n3: no answer"));
  EXPECT_EQ(replies->stacks.at(0).node, "n1");
}

}  // namespace
}  // namespace jobtop
