// A node's network links and file systems. The kernel counts these for the whole node, not for a job.
#pragma once

#include "common/base/units.hpp"

namespace jobtop {

// The numbers are stored in recordings.
enum class LinkKind : std::uint8_t { kEthernet, kInfiniBand, kRoce };
std::string_view name_of(LinkKind kind);

struct LinkState {
  // "eth0", "mlx5_0:1"
  std::string name;
  LinkKind kind = LinkKind::kEthernet;
  // In each direction.
  std::optional<std::uint32_t> megabits_per_second;
  std::optional<float> received_bytes_per_second;
  std::optional<float> sent_bytes_per_second;
  // Since watching began.
  std::optional<std::uint64_t> new_errors;

  // Of the busier direction.
  std::optional<Percent> used_percent() const;
};
// "100 Gb/s"
std::string spoken_speed(std::uint32_t megabits_per_second);

// One in which the job works or has a file open. Only NFS and Lustre have figures.
struct FileSystemState {
  std::string mount_point;
  std::string type;
  // From and to its servers, so not what the page cache serves.
  std::optional<float> read_bytes_per_second;
  std::optional<float> write_bytes_per_second;
  std::optional<float> requests_per_second;
  // The mean of those requests; unknown without any.
  std::optional<float> latency_microseconds;
  // Lustre's targets to which the node has no connection.
  std::uint32_t lost_targets = 0;

  bool is_remote() const;
};

bool is_under(std::string_view path, std::string_view folder);

}  // namespace jobtop
