#include "collector/io/server_counters.hpp"

#include <fmt/format.h>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

std::uint64_t field_of(const std::vector<std::string_view>& fields, std::size_t index) {
  return index < fields.size() ? parse_number<std::uint64_t>(fields[index]).value_or(0) : 0;
}

}  // namespace

// "device srv:/home mounted on /home with fstype nfs4 statvers=1.1", then
// "bytes: read written direct_read direct_written server_read server_written pages pages", and after "per-op
// statistics" "READ: operations transmissions timeouts sent received queue_ms round_trip_ms total_ms".
std::optional<ServerCounters> parse_nfs_counters(std::string_view mountstats, std::string_view mount_point) {
  const auto start = mountstats.rfind(fmt::format(" mounted on {} with fstype nfs", mount_point));
  if (start == std::string_view::npos) return std::nullopt;
  std::optional<ServerCounters> counters;
  for (const auto line : words(mountstats.substr(start, mountstats.find("\ndevice ", start) - start), "\n")) {
    const auto fields = words(line);
    if (fields.empty()) continue;
    if (fields[0] == "bytes:") counters = {field_of(fields, 5), field_of(fields, 6)};
    if (counters && fields[0] == "per-op") counters->requests = 0;
    if (!counters || !counters->requests) continue;
    *counters->requests += field_of(fields, 1);
    counters->wait_microseconds = counters->wait_microseconds.value_or(0) + 1000 * field_of(fields, 8);
  }
  return counters;
}

// "read_bytes 12 samples [bytes] least most sum", "req_waittime 40 samples [usec] least most sum".
void add_lustre_counters(std::string_view stats, ServerCounters& counters) {
  for (const auto line : words(stats, "\n")) {
    const auto fields = words(line);
    if (fields.size() < 7) continue;
    if (fields[0] == "read_bytes") counters.read += field_of(fields, 6);
    if (fields[0] == "write_bytes") counters.written += field_of(fields, 6);
    if (fields[0] != "req_waittime") continue;
    counters.requests = counters.requests.value_or(0) + field_of(fields, 1);
    counters.wait_microseconds = counters.wait_microseconds.value_or(0) + field_of(fields, 6);
  }
}

// Under "pages per rpc", rows of "256:  reads share sum | writes share sum".
void add_lustre_requests(std::string_view rpc_stats, ServerCounters& counters) {
  const auto lines = split(rpc_stats.substr(std::min(rpc_stats.size(), rpc_stats.find("pages per rpc"))), '\n');
  for (auto line = lines.begin() + 1; line != lines.end() && contains(*line, "|"); ++line) {
    const auto fields = words(*line, " \t:|");
    counters.read += field_of(fields, 0) * page_bytes() * field_of(fields, 1);
    counters.written += field_of(fields, 0) * page_bytes() * field_of(fields, 4);
    counters.requests = counters.requests.value_or(0) + field_of(fields, 1) + field_of(fields, 4);
  }
}

std::optional<ServerCounters> read_lustre_counters(Kernel& kernel, const MountedSystem& mount,
                                                   std::size_t& files_read) {
  // "10.0.0.1@o2ib:/scratch/folder" has folders such as osc/scratch-OST0003-osc-ffff8881.
  const auto name = std::string(value_after(mount.source, ":/", "/")) + "-";
  std::optional<ServerCounters> counters;
  for (const std::string part : {"/proc/fs/lustre/osc/", "/proc/fs/lustre/mdc/"}) {
    for (const auto& target : kernel.list_directories(part)) {
      if (!target.starts_with(name + "OST") && !target.starts_with(name + "MDT")) continue;
      const auto folder = part + target;
      if (const auto stats = kernel.read(folder + "/stats")) {
        add_lustre_counters(*stats, counters ? *counters : counters.emplace());
      } else if (const auto requests = kernel.read(folder + "/rpc_stats")) {
        // From Lustre 2.12, stats is for root only.
        add_lustre_requests(*requests, counters ? *counters : counters.emplace());
      } else {
        continue;
      }
      const auto state = value_after(kernel.read(folder + "/import").value_or(""), " state: ");
      if (!is_one_of(state, {"", "FULL", "IDLE"})) ++counters->lost_targets;
      files_read += 2;
    }
    // Those of the metadata alone would say that no byte moves.
    if (!counters) break;
  }
  return counters;
}

}  // namespace jobtop
