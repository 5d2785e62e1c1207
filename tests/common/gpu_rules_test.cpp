// Training jobs, with figures after public reports of healthy, hung and throttled H100s.
#include "tests/support/checks.hpp"
#include "tests/support/nodes.hpp"
#include "viewer/advice/request_advice.hpp"
#include "viewer/report/gpu_columns.hpp"

namespace jobtop {
namespace {

void set_load(GpuState& gpu, Percent busy, Percent memory_busy, float watts) {
  std::tie(gpu.busy_percent, gpu.memory_busy_percent, gpu.power_watts) = std::tuple(busy, memory_busy, watts);
}

void spend_time_in(ProcessState& process, Activity activity) {
  process.time.emplace()[activity] = 100;
  process.mpi_percent = (*process.time)[Activity::kMpi];
  process.sample_count = 150;
}

void put_to_sleep(ProcessState& process, Activity activity) {
  spend_time_in(process, activity);
  process.cpu_percent = 0;
  process.threads.clear();
  process.state = 'S';
  process.idle_seconds = process.still_for = 70;
}

// Each rank waits for a busy GPU of its own.
NodeState training_node(Rank first, Rank count) {
  auto node = make_node(1, count);
  for (Rank rank = first; rank < first + count; ++rank) {
    auto& process = add_rank(node, rank, {{std::to_string(rank - first)}});
    std::tie(process.age, process.language, process.has_pytorch, process.mpi_library) =
        std::tuple(600, Language::kPython, true, MpiLibrary::kNccl);
    process.uses_mpi = true;
    spend_time_in(process, Activity::kGpu);
    node.gpus.push_back({.id = "GPU-" + std::to_string(rank),
                         .name = "H100",
                         .memory_used_bytes = 79 * kGiB,
                         .memory_total_bytes = 80 * kGiB,
                         .users = {{{process.id.pid, 79 * kGiB}}},
                         .power_limit_watts = 700,
                         .clock_mhz = 1980,
                         .top_clock_mhz = 1980});
    set_load(node.gpus.back(), 99, 55, 640);
  }
  return node;
}

NodeState waiting_node(Rank first, Rank count) {
  auto node = training_node(first, count);
  for (auto& gpu : node.gpus) set_load(gpu, 100, 0, 110);
  return node;
}

TEST(Training, IsHealthyWithFullGpusAtTheirPowerCap) {
  auto node = training_node(0, 8);
  std::tie(node.gpus[2].power_watts, node.gpus[2].clock_mhz, node.gpus[2].throttling) =
      std::tuple(698.0F, 1300U, "power");
  spend_time_in(node.processes[0], Activity::kKernel);
  EXPECT_EQ(verdict_of(judge_for({node, training_node(8, 8)}, 70)), "");
}

TEST(Training, NamesTheSlowRankAcrossNodesAndNotItsGpu) {
  auto node = waiting_node(8, 8);
  spend_time_in(node.processes[3], Activity::kComputing);
  set_load(node.gpus[3], 30, 15, 250);
  const auto state = judge_for({waiting_node(0, 8), node}, 14);
  EXPECT_EQ(verdict_of(state), "imbalance warning 11");
  EXPECT_EQ(describe_odd_gpus(gpu_columns(state, 4)), "n2 GPU 3: 30% busy");
}

TEST(Training, LetsRankZeroPrepareOrEvaluate) {
  const auto verdict = [](const char* last_line) {
    auto node = waiting_node(0, 4);
    spend_time_in(node.processes[0], Activity::kComputing);
    set_load(node.gpus[0], 0, 0, 100);
    node.log = LogState{.idle_seconds = 1, .last_line = last_line};
    return verdict_of(judge_for({node}, 14));
  };
  EXPECT_THAT(verdict("step 41 loss 0.3"), HasSubstr("imbalance warning 0"));
  EXPECT_THAT(verdict("Map:  40%|####  | 4000/10000"), ::testing::Not(HasSubstr("imbalance warning")));
}

TEST(Training, LetsEachNodesFirstRankPrepare) {
  std::vector nodes{waiting_node(0, 4), waiting_node(4, 4)};
  for (auto& node : nodes) {
    spend_time_in(node.processes[0], Activity::kComputing);
    set_load(node.gpus[0], 0, 0, 100);
  }
  EXPECT_THAT(verdict_of(judge_for(nodes, 90)), HasSubstr("imbalance info 0,4"));
}

TEST(Training, NamesTheRankThatSleepsThoughItsProxySpins) {
  auto node = waiting_node(0, 8);
  put_to_sleep(node.processes[5], Activity::kThreads);
  node.processes[5].cpu_percent = node.processes[5].helper_percent = 100;
  set_load(node.gpus[5], 0, 0, 130);
  EXPECT_EQ(verdict_of(judge_for({node}, 70)), "odd-rank warning 5");
}

TEST(Coordinator, IsNoFaultWhileTheOthersCompute) {
  const auto verdict = [](Activity others) {
    auto node = training_node(0, 8);
    node.gpus.clear();
    for (auto& process : node.processes) {
      process.mpi_library = MpiLibrary::kOpenMpi;
      spend_time_in(process, others);
    }
    put_to_sleep(node.processes[1], Activity::kThreads);
    return verdict_of(judge_for({node}, 14));
  };
  EXPECT_THAT(verdict(Activity::kComputing), ::testing::Not(HasSubstr("warning")));
  EXPECT_THAT(verdict(Activity::kMpi), HasSubstr("odd-rank warning 1"));
}

TEST(Training, HangsOnlyWhereAllSignsAgree) {
  const auto verdict = [](Seconds quiet_for, const std::function<void(NodeState&)>& change) {
    auto node = waiting_node(0, 4);
    node.log = LogState{.idle_seconds = quiet_for};
    change(node);
    return verdict_of(judge_for({node, waiting_node(4, 4)}, 14));
  };
  EXPECT_EQ(verdict(70, [](NodeState& /*node*/) {}), "stalled warning");
  EXPECT_EQ(verdict(1, [](NodeState& /*node*/) {}), "");
  EXPECT_EQ(verdict(70, [](NodeState& node) { node.gpus[0].power_watts = 500; }), "");
  EXPECT_EQ(verdict(70, [](NodeState& node) { node.gpus[0].memory_busy_percent.reset(); }), "");
  EXPECT_EQ(verdict(70, [](NodeState& node) { node.processes[0].write_bytes_per_second = 1e8F; }), "");
}

// Its rank waits for two workers, each of which runs and queues for that share of the time.
NodeState starved_node(Percent cpu, Percent wait) {
  auto node = training_node(0, 1);
  set_load(node.gpus[0], 25, 8, 160);
  put_to_sleep(node.processes[0], Activity::kSleep);
  add_process(node, 199, "python", "python -c from multiprocessing.forkserver import main", "0").ppid = 100;
  for (const Pid pid : {200, 201}) {
    auto& worker = add_process(node, pid, "pt_data_worker", "python train.py", "0");
    std::tie(worker.ppid, worker.cpu_percent, worker.wait_percent) = std::tuple(pid == 200 ? 100 : 199, cpu, wait);
  }
  return node;
}

std::string remedy_for_starved(const NodeState& node, const std::function<void(JobInfo&)>& change = nullptr) {
  auto state = judge_for({node}, 14);
  EXPECT_EQ(verdict_of(state), "gpu-starved warning 0");
  if (change) change(state.job);
  advise(state);
  return state.findings.at(0).whole_remedy();
}

TEST(GpuStarved, TellsTooFewWorkersFromTooFewCpus) {
  EXPECT_THAT(remedy_for_starved(starved_node(100, 0)),
              testing::ContainsRegex("num_workers=8.*sbatch --cpus-per-task=9"));
  EXPECT_THAT(remedy_for_starved(starved_node(50, 50)),
              testing::ContainsRegex("Keep num_workers=2.*sbatch --cpus-per-task=3"));
}

TEST(GpuStarved, AsksForCpusAsTheJobCountsThem) {
  auto node = starved_node(100, 0);
  EXPECT_THAT(remedy_for_starved(node, [](JobInfo& job) { job.usage.request.gpu_cpus = 1; }),
              HasSubstr("--cpus-per-gpu=9"));
  EXPECT_THAT(remedy_for_starved(node, [](JobInfo& job) { job.usage.grantable_cpus = 8; }),
              testing::EndsWith("need 9 CPUs on a node. It can get at most 8 there."));
  node.scheduler_cpus = 2;
  EXPECT_THAT(remedy_for_starved(node), HasSubstr("--cpus-per-task=18"));
}

TEST(GpuStarved, NamesTheDataLoaderOnlyToPyTorch) {
  const auto without_pytorch = [](NodeState node) {
    node.processes[0].has_pytorch = false;
    return remedy_for_starved(node);
  };
  EXPECT_THAT(without_pytorch(starved_node(100, 0)), HasSubstr("Start 8 such workers for each GPU"));
  EXPECT_THAT(without_pytorch(starved_node(50, 50)), HasSubstr("Keep those workers."));
}

TEST(BadGpu, IsHotSlowOrLost) {
  auto node = training_node(0, 4);
  node.gpus[1].throttling = "heat";
  EXPECT_EQ(verdict_of(judge_for({node}, 14)), "");
  node.gpus[1].clock_mhz = 495;
  node.gpus[1].power_watts = 260;
  EXPECT_EQ(verdict_of(judge_for({node}, 3)), "bad-gpu info 1");
  node.gpus[1].throttling = "";
  const auto state = judge_for({node}, 14);
  ASSERT_EQ(verdict_of(state), "bad-gpu warning 1");
  EXPECT_THAT(state.findings[0].remedy, HasSubstr("--exclude=n1"));
  node.gpus[1] = {.id = "GPU-1", .fault = "has fallen off the bus"};
  EXPECT_EQ(verdict_of(judge_for({node}, 1)), "bad-gpu warning");
}

TEST(GpuMemory, WarnsOnlyWhileItGrows) {
  const auto verdict = [](int last_rise) {
    return verdict_of(judge_for({training_node(0, 1)}, 30, [&](NodeState& node, std::size_t /*index*/, int second) {
      node.gpus[0].memory_used_bytes = 76 * kGiB + static_cast<Bytes>(std::min(second, last_rise)) * 100 * kMiB;
    }));
  };
  EXPECT_EQ(verdict(30), "gpu-memory warning 0");
  EXPECT_EQ(verdict(15), "");
}

}  // namespace
}  // namespace jobtop
