#include "viewer/scheduler/slurm/slurm_limits.hpp"

#include <fmt/format.h>

#include "common/base/strings.hpp"
#include "viewer/scheduler/slurm/slurm_request.hpp"
#include "viewer/transport/srun/slurm_text.hpp"

namespace jobtop {
namespace {

// Each table has two columns that say whose row it is, and then the limits.
constexpr std::size_t kNamingColumns = 2;
constexpr std::string_view kJobLimitColumns = "MaxWall,MaxTRES,MaxTRESPerNode";
enum JobLimitColumn : std::uint8_t { kWallColumn, kPerJobColumn, kPerNodeColumn };

using LimitRow = std::vector<std::string_view>;

// Empty if there is none.
LimitRow limit_row(std::string_view table, std::string_view name, std::optional<std::string_view> second = {}) {
  for (const auto line : words(table, "\n")) {
    auto row = split(line, '|');
    if (row.size() > kNamingColumns && row[0] == name && row[1] == second.value_or(row[1])) return row;
  }
  return {};
}

std::string limit_in(const LimitRow& row, std::size_t column, std::string_view resource) {
  if (kNamingColumns + column >= row.size()) return "";
  const auto cell = row[kNamingColumns + column];
  return std::string(resource.empty() ? cell
                                      : value_after(fmt::format(",{}", cell), fmt::format(",{}=", resource), ","));
}

std::string_view partition_named(std::string_view partitions, const std::string& name) {
  for (const auto line : words(partitions, "\n")) {
    if (line.starts_with(fmt::format("PartitionName={} ", name))) return line;
  }
  return "";
}

template <class Number>
void lower_to(std::optional<Number>& limit, std::optional<Number> other) {
  if (other > Number{0}) limit = std::min(limit.value_or(*other), *other);
}

}  // namespace

Command qos_command(std::string_view columns) {
  return {"sacctmgr", "--noheader", "--parsable2", "show", "qos", fmt::format("format=Name,Flags,{}", columns)};
}

std::optional<QosLimit> qos_limit(std::string_view qos_table, std::size_t column, std::string_view resource,
                                  std::string_view job_qos, std::string_view partition_qos) {
  std::array rows{limit_row(qos_table, partition_qos), limit_row(qos_table, job_qos)};
  if (!rows[1].empty() && contains(rows[1][1], "OverPartQOS")) std::swap(rows[0], rows[1]);
  for (const auto& row : rows) {
    if (auto value = limit_in(row, column, resource); !value.empty()) return QosLimit{std::string(row[0]), value};
  }
  return std::nullopt;
}

Command partitions_command() { return {"scontrol", "--all", "--oneliner", "show", "partition"}; }

Command job_limits_of_qos_command() { return qos_command(kJobLimitColumns); }

Command job_limits_of_user_command(const std::string& user) {
  return {"sacctmgr",
          "--noheader",
          "--parsable2",
          "show",
          "association",
          "user=" + user,
          fmt::format("format=Account,Partition,{}", kJobLimitColumns)};
}

void apply_limits(const LimitTables& tables, const JobStanding& job, AccountedUsage& usage) {
  const auto partition = partition_named(tables.partitions, job.partition);
  auto association = limit_row(tables.associations, job.account, job.partition);
  if (association.empty()) association = limit_row(tables.associations, job.account, "");
  // The account's limit counts only where no QOS has one.
  const auto limit = [&](JobLimitColumn column, std::string_view resource) {
    const auto of_qos = qos_limit(tables.qos, column, resource, job.qos, field_of(partition, "QoS"));
    return of_qos ? of_qos->value : limit_in(association, column, resource);
  };
  const auto count = [](std::string_view text) { return parse_number<std::uint32_t>(text).value_or(0); };
  const auto nodes = std::max(1U, job.nodes);

  lower_to(usage.request.longest_time, parse_slurm_time(limit(kWallColumn, "")));
  usage.request.partition_least_nodes = count(field_of(partition, "MinNodes"));
  for (const auto cpus : {count(field_of(partition, "MaxCPUsPerNode")), count(limit(kPerNodeColumn, "cpu")),
                          count(limit(kPerJobColumn, "cpu")) / nodes}) {
    if (usage.grantable_cpus) lower_to(usage.grantable_cpus, std::optional(cpus));
  }
  // Slurm meets a request above MaxMemPerCPU by adding CPUs, while the node has any.
  const auto by_cpus = count(field_of(partition, "MaxMemPerCPU")) * kMiB * usage.grantable_cpus.value_or(0);
  for (const auto bytes :
       {count(field_of(partition, "MaxMemPerNode")) * kMiB, by_cpus, parse_bytes(limit(kPerNodeColumn, "mem")),
        parse_bytes(limit(kPerJobColumn, "mem")) / nodes}) {
    if (usage.grantable_bytes) lower_to(usage.grantable_bytes, std::optional(bytes / kMiB * kMiB));
  }
}

}  // namespace jobtop
