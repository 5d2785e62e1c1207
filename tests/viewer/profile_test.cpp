#include "common/model/runtimes.hpp"
#include "tests/support/checks.hpp"
#include "viewer/report/flame_graph.hpp"
#include "viewer/report/profile_report.hpp"

namespace jobtop {
namespace {

// Of one node, whose only rank computes for `work` of 100 samples.
Profile profile_of(Rank rank, float work, const std::string& function = "react") {
  ProfileBuilder builder;
  const auto process = builder.add_process({.rank = rank, .mpi_percent = 100 - work});
  builder.add_samples(process, {{"main", "chem"}, {function, "chem", 0, "chem.c", 4}}, work);
  builder.add_samples(process, {{"main", "chem"}, {"MPI_Barrier", "libmpi.so"}}, 100 - work);
  return builder.profile();
}

TEST(Profile, MergesNodesAndSetsSlowRanksAgainstTheOthers) {
  ProfileBuilder job;
  for (const Rank rank : {0U, 1U, 2U, 3U}) job.add(profile_of(rank, rank == 2 ? 100 : 20), "n1");
  EXPECT_EQ(folded_stacks(job.profile()), "main;MPI_Barrier 240\nmain;react 160\n");
  const auto summary = summarise(job.profile());
  EXPECT_EQ(summary.slow_ranks, RankSet{2});
  const auto& react = summary.functions.at(1);
  EXPECT_EQ(react.location, "chem.c:4");
  EXPECT_THAT((std::array{react.self_percent, react.slow_percent, react.typical_percent}), ElementsAre(40, 100, 20));
}

TEST(Profile, LeavesOutWhatPointsOutsideANodesReply) {
  auto reply = profile_of(0, 60);
  reply.stacks[0].frames = {99};
  reply.stacks[1].counts.push_back({7, 5});
  ProfileBuilder job;
  job.add(reply, "n1");
  EXPECT_EQ(folded_stacks(job.profile()), "main;MPI_Barrier 40\n");
}

TEST(Profile, NamesStayText) {
  const auto profile = profile_of(0, 100, "a;b\n<script>");
  EXPECT_EQ(folded_stacks(profile), "main;a:b^J<script> 100\n");
  EXPECT_THAT(flame_graph(profile), Not(HasSubstr("<script>")));
}

TEST(Profile, StacksRunFromMainToTheMpiCallAndAStrippedLibraryIsItself) {
  EXPECT_EQ(simplify_stack({{"_start", "wave"},
                            {"main", "wave"},
                            {"", "libsolve.so", 1},
                            {"", "libsolve.so", 2},
                            {"PMPI_Recv", "libmpi.so.40"},
                            {"opal_progress", "libopen-pal.so.40"}}),
            (std::vector<Frame>{{"main", "wave"}, {"libsolve.so", "libsolve.so"}, {"MPI_Recv", "libmpi.so.40"}}));
  EXPECT_EQ(simplify_stack({{"", "lmp"}, {"__libc_start_main", "libc.so.6"}, {"", "libc.so.6"}, {"", "lmp"}}),
            (std::vector<Frame>{{"lmp", "lmp"}}));
  for (const auto* fortran : {"pmpi_recv_", "MPI_RECV", "mpi_recv_f08_", "ompi_recv_f"}) {
    EXPECT_EQ(mpi_call_of({fortran, "libmpi_mpifh.so.40"}), "MPI_Recv");
  }
}

}  // namespace
}  // namespace jobtop
