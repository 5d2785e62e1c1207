// What a partition, a QOS and an account allow one job.
#pragma once

#include "viewer/model/resources.hpp"
#include "viewer/transport/subprocess.hpp"

namespace jobtop {

// The limit that one QOS sets, from sacctmgr's table.
struct QosLimit {
  std::string qos;
  std::string value;
};
// `columns` are sacctmgr's, such as "MaxWall,MaxTRES".
Command qos_command(std::string_view columns);
// The limit in that column of the answer which counts for a job. Its partition's QOS overrides its own, unless its own
// has the flag OverPartQOS. With a `resource` such as "mem", the column is a list, and the value is that entry's.
std::optional<QosLimit> qos_limit(std::string_view qos_table, std::size_t column, std::string_view resource,
                                  std::string_view job_qos, std::string_view partition_qos);

// The answers that hold a site's limits. One that was not given is empty.
struct LimitTables {
  std::string partitions;
  std::string qos;
  std::string associations;
};
Command partitions_command();
Command job_limits_of_qos_command();
Command job_limits_of_user_command(const std::string& user);

// Where a job was submitted to.
struct JobStanding {
  std::string partition;
  std::string qos;
  std::string account;
  std::uint32_t nodes = 1;
};

// Lowers the limits in `usage` to those of the job's partition, QOS and account.
void apply_limits(const LimitTables& tables, const JobStanding& job, AccountedUsage& usage);

}  // namespace jobtop
