#include "viewer/advice/sizing.hpp"
#include "collector/sampling/memory_peak.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/nodes.hpp"

namespace jobtop {
namespace {

// In MB: what the job uses, what its process once had, its cache, and the cgroup's peak.
Bytes peak_of(PeakMeter& meter, Bytes used, Bytes own_peak, Bytes cache, Bytes cgroup_peak, Bytes jobtops = 0) {
  auto node = make_node(1, 1);
  auto& process = add_process(node, 50, "solve", "solve", "0");
  process.rss_bytes = node.memory.used_bytes = used * kMiB;
  process.peak_rss_bytes = own_peak * kMiB;
  meter.measure(CgroupCharge{(used + cache + jobtops) * kMiB, cgroup_peak * kMiB}, {0, jobtops * kMiB, jobtops * kMiB},
                node);
  return node.memory.peak_bytes.value_or(0) / kMiB;
}

TEST(MemoryPeak, CountsWhatHasGoneButNotTheCache) {
  std::array<PeakMeter, 4> meters;
  EXPECT_EQ(peak_of(meters[0], 20, 20, 1500, 1525), 20U);
  EXPECT_EQ(peak_of(meters[0], 20, 20, 0, 1525), 20U) << "its files were deleted";
  EXPECT_EQ(peak_of(meters[1], 20, 700, 1000, 1700), 700U);
  EXPECT_EQ(peak_of(meters[2], 20, 20, 300, 700), 700U) << "the cache may have come after the peak";
  EXPECT_EQ(peak_of(meters[3], 20, 20, 1000, 1020), 20U);
  EXPECT_EQ(peak_of(meters[3], 20, 20, 1000, 1500), 500U) << "between two samples";
}

TEST(MemoryPeak, LeavesOutWhatJobtopHeld) {
  PeakMeter meter;
  EXPECT_EQ(peak_of(meter, 20, 20, 0, 120, 100), 20U);
  EXPECT_EQ(peak_of(meter, 20, 20, 0, 130, 2), 20U) << "its debugger has just gone";
}

// One busy thread and 300 MB, on 8 CPUs and 8 GB.
JobState running_for(Seconds elapsed, Bytes gain_in_second = 0) {
  auto node = make_node(1, 8);
  add_rank(node, 0, {{"0-7"}});
  node.job_cpu_time = elapsed;
  auto state = judge_for({node}, 6, [&](NodeState& sample, std::size_t /*node*/, int second) {
    set_memory(sample, 300 * kMiB + gain_in_second * static_cast<Bytes>(second));
  });
  state.job = {.id = "7", .elapsed = elapsed, .time_limit = 7200, .scheduler = SchedulerKind::kSlurm};
  state.job.held = {.nodes = 1, .tasks = 1, .cpus = 8, .memory_bytes = 8 * kGiB};
  return state;
}

JobState ended(EndCause outcome, Seconds elapsed, Bytes megabytes) {
  JobState state{.job = running_for(elapsed).job};
  state.job.phase = JobPhase::kEnded;
  state.job.outcome = outcome;
  state.job.usage = {elapsed, megabytes * kMiB, false, 30};
  return state;
}

TEST(Sizing, CutsOnlyASettledJob) {
  EXPECT_EQ(size_job(running_for(3600)).options, "--mem=400M --cpus-per-task=1");
  EXPECT_THAT(sizing_lines(running_for(100)), IsEmpty());
  EXPECT_EQ(size_job(running_for(100)).memory_bytes, 8 * kGiB);
  EXPECT_EQ(size_job(running_for(3600, 5 * kMiB)).options, "--cpus-per-task=1");
  auto partly_seen = running_for(3600);
  partly_seen.nodes.push_back({.name = "n2", .status = NodeStatus::kLost});
  EXPECT_EQ(size_job(partly_seen).memory_bytes, 8 * kGiB);
}

TEST(Sizing, CutsNothingForAFaultThatAnotherFindingHides) {
  auto state = running_for(3600);
  state.findings = {{.kind = kOddRank.id, .severity = Severity::kWarning}};
  EXPECT_THAT(sizing_lines(state), IsEmpty());
  state.findings = {{.kind = kImbalance.id, .severity = Severity::kWarning}};
  EXPECT_THAT(size_job(state).options, HasSubstr("--cpus-per-task=1"));
  state.job.held.gpus = 1;
  EXPECT_THAT(size_job(state).options, ::testing::Not(HasSubstr("--cpus-per-task")));
}

TEST(Sizing, NeverAdvisesLessThanAKnownPeak) {
  EXPECT_TRUE(rc::check([](std::uint16_t seen, std::uint16_t accounted, std::uint8_t minutes, bool has_ended) {
    auto state = running_for(60.0 * minutes);
    state.nodes[0].demand.peak_bytes = Bytes{seen % 8192U} * kMiB;
    state.job.usage = {.peak_bytes = Bytes{accounted % 8192U} * kMiB, .may_include_cache = false};
    if (has_ended) state.job.phase = JobPhase::kEnded;
    RC_ASSERT(size_job(state).memory_bytes.value_or(0) >= std::max(seen % 8192U, accounted % 8192U) * kMiB);
  }));
}

TEST(Sizing, JudgesAnEndedJobByHowItEnded) {
  EXPECT_EQ(size_job(ended(EndCause::kCompleted, 600, 700)).options, "--mem=900M --cpus-per-task=1 --time=0:13:00");
  EXPECT_EQ(size_job(ended(EndCause::kCompleted, 20, 3)).memory_bytes, 8 * kGiB) << "read only as it began";
  EXPECT_EQ(size_job(ended(EndCause::kExitCode, 600, 700)).options, "");
  EXPECT_EQ(size_job(ended(EndCause::kOutOfMemory, 600, 700)).memory_bytes, 16 * kGiB);
  auto on_a_small_node = ended(EndCause::kOutOfMemory, 600, 700);
  on_a_small_node.job.usage.grantable_bytes = 10 * kGiB;
  EXPECT_EQ(size_job(on_a_small_node).memory_bytes, 10 * kGiB);
  EXPECT_EQ(size_job(ended(EndCause::kTimeLimit, 7210, 700)).time, 14400);
  EXPECT_EQ(sizing_lines(ended(EndCause::kCompleted, 1800, 2048)).at(0), "Efficiency: CPU 12%, memory 25%, time 25%");
}

TEST(Sizing, KeepsTheFormOfTheRequestForAnyLayout) {
  // Two tasks of 700 MB, each with one busy thread on a node of its own.
  const auto options = [](const RequestForm& form, std::uint32_t cpus = 2, Bytes task_megabytes = 700) {
    auto state = ended(EndCause::kCompleted, 7000, 700);
    state.job.held = {.nodes = 2, .tasks = 2, .cpus = cpus, .gpus = 4, .memory_bytes = 4 * kGiB};
    state.job.usage.cpu_time = 14000;
    state.job.usage.task_peak_bytes = task_megabytes * kMiB;
    state.job.usage.request = form;
    return size_job(state).options;
  };
  EXPECT_EQ(options({.memory = CountedBy::kCpu}), "--mem-per-cpu=900M");
  EXPECT_EQ(options({.memory = CountedBy::kGpu}), "--mem-per-gpu=450M");
  EXPECT_EQ(options({.memory = CountedBy::kNode, .least_nodes = 2}), "--mem=900M");
  EXPECT_EQ(options({.memory = CountedBy::kNode, .least_nodes = 1}), "--mem=1800M");
  EXPECT_EQ(options({.memory = CountedBy::kNode, .most_node_tasks = 1}), "--mem=900M");
  EXPECT_EQ(options({.memory = CountedBy::kCpu}, 16), "--mem-per-cpu=900M --cpus-per-task=1");
  EXPECT_EQ(options({.memory = CountedBy::kGpu, .gpu_cpus = 4}, 16), "--mem-per-gpu=450M --cpus-per-gpu=1");
  EXPECT_EQ(options({.memory = CountedBy::kCpu, .cpus = 2}, 4), "--mem-per-cpu=900M") << "--hint=nomultithread";
  EXPECT_EQ(options({.memory = CountedBy::kCpu, .cpus = 8}, 16), "--mem-per-cpu=900M --cpus-per-task=1");
}

TEST(Sizing, AsksForNoMoreTimeThanThePartitionAllows) {
  auto state = ended(EndCause::kTimeLimit, 7210, 700);
  state.job.usage.request.longest_time = 3 * 3600;
  EXPECT_EQ(size_job(state).options, "--time=3:00:00");
  state.job.usage.request.longest_time = 7200;
  EXPECT_THAT(sizing_lines(state), ElementsAre(HasSubstr("Efficiency"), HasSubstr("allows only 2:00:00")));
}

TEST(Sizing, DoesNotTrustAccountsThatMissRanksOnOtherNodes) {
  auto state = ended(EndCause::kCompleted, 3600, 300);
  state.job.scheduler = SchedulerKind::kPbs;
  EXPECT_LT(size_job(state).cpus, 8U);
  state.job.held = {.nodes = 2, .tasks = 2, .cpus = 16};
  EXPECT_EQ(size_job(state).cpus, 16U);
}

TEST(Sizing, CutsNoAddressSpaceThatItHasNotSeen) {
  auto state = ended(EndCause::kCompleted, 3600, 300);
  state.job.held.limits_address_space = true;
  EXPECT_EQ(size_job(state).memory_bytes, 8 * kGiB);
}

TEST(Sizing, KeepsSlotsThatMayEachHaveRunARank) {
  auto state = ended(EndCause::kCompleted, 3600, 300);
  state.job.scheduler = SchedulerKind::kGridEngine;
  state.job.held = {.nodes = 1, .cpus = 8, .form = "mpi"};
  EXPECT_EQ(size_job(state).cpus, 8U);
  EXPECT_THAT(sizing_lines(state).back(), testing::HasSubstr("Unless it runs a rank on each, 1 would do."));
}

TEST(Sizing, FitsAllTasksOfAnArray) {
  const auto small = ended(EndCause::kCompleted, 1200, 100);
  const auto crashed = ended(EndCause::kExitCode, 300, 1500);
  const auto young = running_for(10);
  EXPECT_EQ(size_array({&small, &crashed}).options, "--mem=1900M --cpus-per-task=1 --time=0:25:00");
  EXPECT_EQ(size_array({&crashed, &small}).options, "--mem=1900M --cpus-per-task=1 --time=0:25:00");
  const auto cancelled_late = ended(EndCause::kCancelled, 1300, 100);
  EXPECT_EQ(size_array({&small, &cancelled_late}).time, std::nullopt);
  auto unmeasured = small;
  unmeasured.job.usage = {};
  EXPECT_EQ(size_array({&small, &unmeasured}).options, "--time=0:25:00");
  EXPECT_EQ(size_array({&small, &young}).options, "");
}

}  // namespace
}  // namespace jobtop
