#include "common/model/io.hpp"

#include <fmt/format.h>

#include <array>

#include "common/base/strings.hpp"

namespace jobtop {

std::string_view name_of(LinkKind kind) {
  constexpr std::array<std::string_view, 3> kNames{"Ethernet", "InfiniBand", "RoCE"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::optional<Percent> LinkState::used_percent() const {
  const auto rate = std::max(received_bytes_per_second, sent_bytes_per_second);
  if (!rate || !megabits_per_second) return std::nullopt;
  return percent_of(*rate * 8, *megabits_per_second * 1e6);
}

std::string spoken_speed(std::uint32_t megabits_per_second) {
  return megabits_per_second < 1000 ? fmt::format("{} Mb/s", megabits_per_second)
                                    : fmt::format("{:g} Gb/s", megabits_per_second / 1000.0);
}

bool FileSystemState::is_remote() const {
  return is_one_of(type, {"nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb3", "panfs", "wekafs", "dvs",
                          "fuse.glusterfs", "fuse.ceph-fuse", "fuse.sshfs", "fuse.daos"});
}

bool is_under(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (folder == "/" || path.size() == folder.size() || path[folder.size()] == '/');
}

}  // namespace jobtop
