#include "tests/support/checks.hpp"
#include "tests/support/nodes.hpp"

namespace jobtop {
namespace {

NodeState node_with_link(std::uint32_t gigabits, float bytes_per_second, std::uint64_t errors = 0) {
  auto node = make_node(1, 1);
  add_rank(node, 0, {{"0"}});
  node.links = {{"mlx5_0:1", LinkKind::kInfiniBand, gigabits * 1000, bytes_per_second, 0.0F, errors}};
  return node;
}

TEST(BadLink, IsSlowerThanMostAndInUse) {
  const auto fast = node_with_link(100, 3e9F);
  EXPECT_EQ(verdict_of(judge_for({fast, fast, node_with_link(25, 1e3F)}, 2)), "");
  EXPECT_EQ(verdict_of(judge_for({fast, fast, node_with_link(200, 3e9F)}, 2)), "");
  EXPECT_EQ(verdict_of(judge_for({fast, fast, node_with_link(25, 1e8F)}, 2)), "bad-link info");
  const auto state = judge_for({fast, fast, node_with_link(25, 3e9F)}, 2);
  ASSERT_EQ(verdict_of(state), "bad-link warning");
  EXPECT_EQ(state.findings[0].summary, "n3: mlx5_0:1 runs at 25 Gb/s, and at 100 Gb/s on 2 other nodes");
  EXPECT_THAT(state.findings[0].remedy, HasSubstr("--exclude=n3"));
}

TEST(BadLink, HasMoreThanAFewNewErrors) {
  EXPECT_EQ(verdict_of(judge_for({node_with_link(100, 3e9F, 2)}, 2)), "");
  EXPECT_THAT(judge_for({node_with_link(100, 3e9F, 50)}, 2).findings.at(0).summary, HasSubstr("50 errors"));
}

TEST(IoStall, NamesTheFileSystemAndOffersLocalScratchOnlyForAServers) {
  const auto finding_for = [](const std::string& file) {
    auto node = make_node(1, 1);
    auto& process = add_rank(node, 0, {{"0", 0}});
    process.state = 'D';
    process.blocker = {.kind = BlockerKind::kFile, .what = file, .object = file};
    node.file_systems = {{"/", "ext4"}, {.mount_point = "/home", .type = "nfs4", .latency_microseconds = 12'500.0F}};
    node.local_scratch = "/tmp";
    return judge_for({node}, 6).findings.at(0);
  };
  EXPECT_THAT(finding_for("/home/ada/out").evidence, HasSubstr("/home (nfs4), whose servers take 12.5 ms"));
  EXPECT_THAT(finding_for("/home/ada/out").remedy, HasSubstr("work in /tmp"));
  EXPECT_THAT(finding_for("/homer/out").evidence, HasSubstr("/ (ext4)."));
  EXPECT_THAT(finding_for("/homer/out").remedy, Not(HasSubstr("/tmp")));
}

}  // namespace
}  // namespace jobtop
