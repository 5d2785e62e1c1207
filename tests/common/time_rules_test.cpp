#include "common/rules/engine.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/nodes.hpp"

namespace jobtop {
namespace {

// A rank for each share of time in MPI.
NodeState mpi_node(const std::vector<Percent>& shares, Rank first = 0,
                   const Inspection& found = {.function = "react", .function_percent = 90}) {
  auto node = make_node(1, static_cast<std::uint32_t>(shares.size()));
  for (Rank local = 0; local < shares.size(); ++local) {
    auto& rank = add_rank(node, first + local, {{std::to_string(local)}});
    set_mpi_share(rank, shares[local]);
    rank.inspection = found;
    rank.mpi_library = MpiLibrary::kOpenMpi;
  }
  return node;
}

Finding only_finding(const std::vector<NodeState>& nodes) {
  const auto findings = judge_for(nodes, 3).findings;
  EXPECT_EQ(findings.size(), 1U);
  return findings.at(0);
}

// One busy process that is no rank.
NodeState serial_node(const std::function<void(ProcessState&)>& change,
                      const std::vector<ThreadPlan>& threads = {{"0"}}) {
  auto node = make_node(1, static_cast<std::uint32_t>(threads.size()));
  auto& process = add_rank(node, 0, threads);
  process.rank.reset();
  process.leads_rank = process.uses_mpi = false;
  change(process);
  return node;
}

TEST(Imbalance, NamesTheSlowRankItsFunctionAndTheGainAndWarnsAfterAMinute) {
  const auto node = mpi_node({80, 0, 80, 80});
  EXPECT_EQ(verdict_of(judge_for({node}, 55)), "imbalance info 1");
  EXPECT_EQ(verdict_of(judge_for({node}, 65)), "imbalance warning 1");
  EXPECT_THAT(only_finding({node}).evidence, AllOf(HasSubstr("mostly in react"), HasSubstr("2.5 times as fast")));
  EXPECT_THAT(only_finding({node}).cause, HasSubstr("more work"));
}

TEST(Imbalance, TellsASlowerNodeAndASharedCoreFromMoreWork) {
  const auto at = [](std::uint32_t mhz) { return Inspection{.clock_mhz = mhz}; };
  EXPECT_THAT(only_finding({mpi_node({50, 50}, 0, at(3000)), mpi_node({0, 0}, 2, at(1500))}).remedy,
              HasSubstr("--exclude=n2"));
  EXPECT_EQ(only_finding({mpi_node({50, 50}, 0, at(3000)), mpi_node({0, 0}, 2, at(3000))}).cause, "");
  auto node = mpi_node({40, 40, 0, 40});
  node.processes[2].cpu_percent = 85;
  node.processes[2].wait_percent = 15;
  EXPECT_THAT(only_finding({node}).cause, HasSubstr("shares a core"));
}

TEST(Imbalance, SparesEvenWorkChanceANappingManagerAndRank0Preparing) {
  EXPECT_EQ(verdict_of(judge_for({mpi_node({10, 20, 15, 25})}, 70)), "");
  auto sparse = mpi_node({40, 10, 40, 40});
  for (auto& rank : sparse.processes) rank.sample_count = 10;
  EXPECT_EQ(verdict_of(judge_for({sparse}, 3)), "");
  auto farm = mpi_node({0, 0, 0, 0});
  farm.processes[0].time = TimeSplit{{0, 0, 0, 0, 0, 100}};
  EXPECT_EQ(verdict_of(judge_for({farm}, 70)), "");
  EXPECT_EQ(verdict_of(judge_for({mpi_node({0, 100, 100, 100})}, 300)), "imbalance info 0");
}

TEST(Imbalance, AmongThreadsIsNotRaisedByTheTimeThatTheirRankIsInMpi) {
  const auto with_mpi = [](Percent mpi) {
    return serial_node(
        [&](ProcessState& process) { std::tie(process.barrier_percent, process.mpi_percent) = std::pair(45.0F, mpi); },
        {{"0"}, {"1"}});
  };
  EXPECT_THAT(only_finding({with_mpi(0)}).summary, HasSubstr("wait for each other 45%"));
  EXPECT_EQ(verdict_of(judge_for({with_mpi(90)}, 3)), "");
}

TEST(MpiBound, NeverWarnsAndBlamesTcpOnlyAcrossNodesWithAFabric) {
  const Inspection unused{.unused_fabric = "mlx5_0"};
  EXPECT_EQ(verdict_of(judge_for({mpi_node({90, 93})}, 100)), "mpi-bound info 0-1");
  EXPECT_EQ(only_finding({mpi_node({90, 93}, 0, unused)}).cause, "");
  EXPECT_THAT(only_finding({mpi_node({90}, 0, unused), mpi_node({93}, 1, unused)}).cause, HasSubstr("TCP"));
  EXPECT_THAT(only_finding({mpi_node({100, 100})}).remedy, HasSubstr("jobtop stacks 4211"));
}

TEST(SeparateCopies, AreSingletonsOrSerialWritersOfOneFileWithOneCommand) {
  const Inspection singleton{.is_singleton = true};
  EXPECT_THAT(only_finding({mpi_node({0}, 0, singleton), mpi_node({0}, 1, singleton)}).remedy,
              HasSubstr("srun --mpi=pmix"));
  auto farm = mpi_node({0, 0}, 0, singleton);
  farm.processes[1].program = std::make_shared<const Program>(Program{"./wave other.nml"});
  EXPECT_EQ(verdict_of(judge_for({farm}, 3)), "");
  auto serial = mpi_node({0, 0}, 0, {.written_file = "/scratch/out"});
  for (auto& rank : serial.processes) rank.uses_mpi = false;
  EXPECT_EQ(verdict_of(judge_for({serial}, 70)), "separate-copies info 0-1");
  serial.processes[1].inspection = Inspection{.written_file = "/scratch/out.1"};
  EXPECT_EQ(verdict_of(judge_for({serial}, 3)), "");
}

TEST(SmallIo, NamesTheFileAndSparesLargeWrites) {
  const auto writing = [](float bytes_each) {
    return serial_node([&](ProcessState& process) {
      process.time = TimeSplit{{30, 0, 0, 70}};
      process.io_calls_per_second = 1000;
      process.write_bytes_per_second = 1000 * bytes_each;
      process.inspection = Inspection{.kernel_call = "write", .io_file = "/scratch/restart.dat"};
    });
  };
  EXPECT_THAT(only_finding({writing(10)}).summary, HasSubstr("tiny writes to /scratch/restart.dat"));
  EXPECT_EQ(verdict_of(judge_for({writing(10)}, 65)), "small-io warning");
  EXPECT_EQ(verdict_of(judge_for({writing(1e6)}, 65)), "");
}

TEST(SystemTime, NamesYieldingFaultsOrSwitchingAndOtherwiseNoCause) {
  const auto finding_with = [](const std::string& call, float faults, float switches) {
    return only_finding({serial_node([&](ProcessState& process) {
      process.time = TimeSplit{{40, 0, 60}};
      std::tie(process.system_percent, process.minor_faults_per_second, process.switches_per_second) =
          std::tuple(60.0F, faults, switches);
      process.inspection = Inspection{.kernel_call = call};
    })});
  };
  EXPECT_THAT(finding_with("sched_yield", 0, 2e5).summary, HasSubstr("yielding"));
  EXPECT_THAT(finding_with("munmap", 4e5, 10).summary, HasSubstr("page faults"));
  EXPECT_THAT(finding_with("", 0, 2e5).summary, HasSubstr("switching"));
  EXPECT_EQ(finding_with("ioctl", 10, 10).cause, "");
}

TEST(GcThrash, DoublesTheHeapAndSparesACollectorBesideWork) {
  const auto with_second = [](const char* name) {
    return serial_node(
        [&](ProcessState& process) {
          process.program = std::make_shared<const Program>(Program{"java -Xmx2G Cache"});
          process.threads[0].name = "GC Thread#0";
          process.threads[1].name = name;
        },
        {{"0"}, {"1"}});
  };
  EXPECT_EQ(only_finding({with_second("GC Thread#1")}).remedy, "Give it a larger heap: java -Xmx4096m.");
  EXPECT_EQ(verdict_of(judge_for({with_second("main")}, 65)), "");
  EXPECT_EQ(only_finding({with_second("ParGC Thread#1")}).kind, kGcThrash.id);
  auto unnamed = with_second("java");
  unnamed.processes[0].threads[0].name = "java";
  unnamed.processes[0].heap = RuntimeHeap{.limit_bytes = 2 * kGiB, .used_bytes = 2 * kGiB, .collecting_percent = 96};
  EXPECT_EQ(only_finding({unnamed}).kind, kGcThrash.id);
  auto roomy = with_second("GC Thread#1");
  roomy.processes[0].heap = RuntimeHeap{.limit_bytes = 2 * kGiB, .used_bytes = 300 * kMiB, .collecting_percent = 12};
  EXPECT_THAT(verdict_of(judge_for({roomy}, 65)), Not(HasSubstr("gc-thrash")));
}

TEST(Idleness, NamesTheGilOnlyWhereThreadsTakeTurns) {
  const auto python_with = [](const std::vector<ThreadPlan>& threads) {
    return serial_node(
        [](ProcessState& process) {
          std::tie(process.language, process.switches_per_second) = std::pair(Language::kPython, 400.0F);
        },
        threads);
  };
  EXPECT_THAT(only_finding({python_with({{"0-1", 50}, {"0-1", 50}})}).cause, HasSubstr("GIL"));
  EXPECT_THAT(only_finding({python_with({{"0-1", 99}, {"0-1", 1}})}).cause, Not(HasSubstr("GIL")));
}

TEST(Memory, ThrashingBlamesTheMappedFileAndNoSmallProcess) {
  auto node = serial_node([](ProcessState& process) {
    process.major_faults_per_second = 900;
    process.inspection = Inspection{.mapped_file = "/data/index.db", .mapped_bytes = 20 * kGiB};
  });
  node.memory.stall_percent = 60;
  EXPECT_THAT(only_finding({node}).cause, HasSubstr("/data/index.db"));
  EXPECT_THAT(only_finding({node}).whole_remedy(), HasSubstr("--mem=27G"));
}

TEST(OneLook, WarnsOfWasteThatTheCountersShowForALife) {
  const auto verdict = [](Seconds age, float calls_in_life) {
    return verdict_of(judge_for({serial_node([&](ProcessState& process) {
                                  process.time = TimeSplit{{30, 0, 0, 70}};
                                  process.io_calls_per_second = process.write_bytes_per_second = 1000;
                                  std::tie(process.age, process.io_calls) = std::pair(age, calls_in_life);
                                })},
                                3));
  };
  EXPECT_EQ(verdict(120, 110'000), "small-io warning");
  EXPECT_EQ(verdict(30, 30'000), "small-io info");
  EXPECT_EQ(verdict(36'000, 360'000), "small-io info") << "a hundredth of its life";
}

TEST(OneLook, WatchesAnOldImbalanceUntilItIsSettled) {
  auto node = mpi_node({80, 0, 80, 80});
  for (auto& rank : node.processes) rank.age = 120;
  EXPECT_TRUE(judge_for({node}, 3).findings.at(0).is_unsettled);
  EXPECT_EQ(verdict_of(judge_for({node}, 12)), "imbalance warning 1");
}

TEST(Checkpoints, RaiseNoWarningHoweverLongTheyTake) {
  auto formatting = mpi_node({90, 0, 90, 90});
  formatting.processes[1].time = TimeSplit{{95, 0, 0, 5}};
  formatting.processes[1].write_bytes_per_second = 20 * kMiB;
  EXPECT_EQ(verdict_of(judge_for({formatting}, 150)), "imbalance info 1");

  auto blocked = mpi_node({100, 100, 100});
  add_rank(blocked, 3, {{"0", 1}}).write_bytes_per_second = 2 * kMiB;
  EXPECT_LE(worst_severity(judge_for({blocked}, 150).findings), Severity::kInfo);
}

TEST(SmallIo, IsAnyCallThatHandlesFiles) {
  for (const auto* call : {"openat", "lseek", "readlink", "renameat", "fcntl"}) {
    const auto finding = only_finding({serial_node([&](ProcessState& process) {
      process.time = TimeSplit{{30, 0, 0, 70}};
      std::tie(process.io_calls_per_second, process.read_bytes_per_second) = std::pair(1000.0F, 8e6F);
      process.inspection = Inspection{.kernel_call = call};
    })});
    EXPECT_THAT(finding.summary, HasSubstr(std::string(call) + " calls"));
  }
}

TEST(Idleness, TellsAPoolWithoutTasksFromARunnerToldToUseOne) {
  const auto finding_under = [](const std::string& runner, int idle_workers) {
    auto node = make_node(1, 4);
    auto& worker = add_rank(node, 0, {{"0-3"}});
    worker.rank.reset();
    worker.leads_rank = worker.uses_mpi = false;
    worker.ppid = 50;
    add_process(node, 40, "runner", runner, "0-3");
    add_process(node, 50, "child", runner.starts_with("make") ? "make -f part.mk" : runner, "0-3").ppid = 40;
    for (Pid pid = 200; pid < 200 + idle_workers; ++pid) {
      auto& idle = add_process(node, pid, "wave", "./wave in.nml", "0-3");
      std::tie(idle.ppid, idle.still_for) = std::pair(50, 30.0);
    }
    return only_finding({node});
  };
  EXPECT_THAT(finding_under("python3 pool.py", 3).cause, HasSubstr("3 of its 4 workers have run out of tasks"));
  EXPECT_THAT(finding_under("python3 /env/bin/snakemake --cores 1 all", 0).remedy,
              testing::StartsWith("Give snakemake --cores 4;"));
  EXPECT_THAT(finding_under("make -j1", 0).remedy, testing::StartsWith("Give make -j4;"));
  EXPECT_THAT(finding_under("xargs -n1 ./wave", 0).remedy, testing::StartsWith("Give xargs -P 4;"));
  EXPECT_THAT(finding_under("tar -c 1", 0).remedy, testing::StartsWith("If it cannot use more"));
}

TEST(Idleness, AsksForNoMoreWorkersWhereEachCoreHasOne) {
  const auto finding_among = [](std::uint32_t cores) {
    auto node = make_node(1, cores);
    for (const Rank rank : {0U, 1U}) {
      auto& worker = add_rank(node, rank, {{"0-1", 40}});
      worker.rank.reset();
      worker.leads_rank = worker.uses_mpi = false;
    }
    return only_finding({node});
  };
  EXPECT_THAT(finding_among(2).evidence, HasSubstr("It has 2 workers, but they wait for much of the time."));
  EXPECT_THAT(finding_among(2).remedy, testing::StartsWith("See what they wait for"));
  EXPECT_EQ(finding_among(4).cause, "");
  EXPECT_THAT(finding_among(4).remedy, testing::StartsWith("If it cannot use more"));
}

}  // namespace

}  // namespace jobtop
