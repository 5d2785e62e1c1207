#include "viewer/scheduler/slurm/slurm_limits.hpp"
#include "tests/support/checks.hpp"

namespace jobtop {
namespace {

AccountedUsage limited(const LimitTables& tables, const std::string& qos) {
  AccountedUsage usage{.grantable_bytes = 64 * kGiB, .request = {.longest_time = 86400}, .grantable_cpus = 32};
  apply_limits(tables, {"gpu", qos, "physics", 2}, usage);
  return usage;
}

TEST(SlurmLimits, ThePartitionsQosComesBeforeTheJobsAndThatBeforeItsAccount) {
  const LimitTables tables{"PartitionName=cpu QoS=N/A\nPartitionName=gpu QoS=gpus MinNodes=2\n",
                           "gpus||04:00:00||\nnormal||01:00:00|mem=20G|\nurgent|DenyOnLimit,OverPartQOS|08:00:00||\n",
                           "physics||00:10:00|cpu=16,mem=2G|\n"};
  const auto usage = limited(tables, "normal");
  EXPECT_EQ(usage.request.longest_time, 4 * 3600);
  EXPECT_EQ(usage.grantable_bytes, 10 * kGiB);
  EXPECT_EQ(usage.grantable_cpus, 8U);
  EXPECT_EQ(usage.request.partition_least_nodes, 2U);
  EXPECT_EQ(limited(tables, "urgent").request.longest_time, 8 * 3600);
}

TEST(SlurmLimits, APartitionLimitsWhatANodeGrants) {
  const auto bytes_under = [](const std::string& limits) {
    return limited({"PartitionName=gpu " + limits}, "normal").grantable_bytes;
  };
  EXPECT_EQ(bytes_under("MaxMemPerNode=UNLIMITED MaxCPUsPerNode=UNLIMITED"), 64 * kGiB);
  EXPECT_EQ(bytes_under("MaxMemPerNode=2048"), 2 * kGiB);
  EXPECT_EQ(bytes_under("MaxMemPerCPU=1024 MaxCPUsPerNode=4"), 4 * kGiB);
}

}  // namespace
}  // namespace jobtop
