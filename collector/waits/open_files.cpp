#include "collector/waits/open_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <algorithm>

#include "collector/kernel/proc_files.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

constexpr std::size_t kMostListed = 256;

std::string_view facts_of(Kernel& kernel, Pid pid, int descriptor) {
  return kernel.read(process_path(pid, fmt::format("fdinfo/{}", descriptor))).value_or("");
}

// The flags are in octal, so the mode is in their last digit.
std::uint64_t access_mode(std::string_view facts) { return keyed_number(facts, "flags").value_or(0) % 10 & O_ACCMODE; }

}  // namespace

Descriptors read_descriptors(Kernel& kernel, Pid pid, std::size_t most) {
  Descriptors descriptors;
  for (const auto& entry : kernel.list_numbers(process_path(pid, "fd"))) {
    if (descriptors.size() == most) break;
    descriptors.emplace_back(entry.number, kernel.link_target(process_path(pid, fmt::format("fd/{}", entry.number))));
  }
  return descriptors;
}

bool is_open_for_writing(Kernel& kernel, Pid pid, int descriptor) {
  return access_mode(facts_of(kernel, pid, descriptor)) != O_RDONLY;
}

std::uint64_t inode_of(std::string_view target) {
  const auto parts = words(target, "[]");
  return parts.size() == 2 && !target.starts_with('/') ? parse_number<std::uint64_t>(parts[1]).value_or(0) : 0;
}

// "1: POSIX  ADVISORY  WRITE 412 fe:00:1234 0 EOF". A waiter's line has "->".
std::optional<Pid> holder_of_lock(std::string_view locks, std::optional<std::uint64_t> inode) {
  for (const auto line : words(locks, "\n")) {
    const auto fields = words(line);
    if (fields.size() < 8 || contains(line, "->")) continue;
    const auto file = split(fields[fields.size() - 3], ':');
    if (!inode || parse_number<std::uint64_t>(file.back()) == inode) {
      return parse_number<Pid>(fields[fields.size() - 4]);
    }
  }
  return std::nullopt;
}

void OpenFiles::begin(std::vector<Member> members, Seconds most_age) {
  members_ = std::move(members);
  most_age_ = most_age;
  auto before = std::exchange(lists_, {});
  for (const auto& member : members_) lists_.insert(before.extract(member.id));
}

const Descriptors& OpenFiles::of(const Member& member) {
  auto& list = lists_[member.id];
  if (!list.read_at || (member.ran_at > *list.read_at && kernel_->now() - *list.read_at > most_age_)) {
    list = {read_descriptors(*kernel_, member.id.pid, kMostListed), kernel_->now()};
  }
  return list.descriptors;
}

const TcpSocket* OpenFiles::tcp_socket(const Member& owner, std::string_view target) {
  if (!target.starts_with("socket:")) return nullptr;
  if (!sockets_read_at_ || (owner.ran_at > *sockets_read_at_ && kernel_->now() - *sockets_read_at_ > most_age_)) {
    sockets_.clear();
    for (const auto* table : {"net/tcp", "net/tcp6"}) {
      sockets_.merge(parse_tcp_sockets(kernel_->read_slowly(process_path(owner.id.pid, table), kMiB).value_or("")));
    }
    sockets_read_at_ = kernel_->now();
  }
  const auto found = sockets_.find(inode_of(target));
  return found == sockets_.end() ? nullptr : &found->second;
}

// Descriptors are inherited, so many may hold one. The youngest that is no shell is the one meant to use it.
const Member* OpenFiles::best_holder(const Member& waiter, const std::string& target,
                                     const std::function<bool(Pid, int)>& qualifies) {
  const auto standing = [&](const Member& member) {
    return std::tuple(member.id != waiter.id, !is_wrapper_name(member.name), member.ran_at, member.id.start_ticks);
  };
  const Member* best = nullptr;
  for (const auto& member : members_) {
    if (best != nullptr && standing(member) <= standing(*best)) continue;
    for (const auto& [number, held] : of(member)) {
      if (held == target && qualifies(member.id.pid, number)) best = &member;
    }
  }
  return best;
}

const Member* OpenFiles::other_end_of_pipe(const Member& waiter, const std::string& target, bool writes) {
  return best_holder(waiter, target, [&](Pid pid, int number) {
    return access_mode(facts_of(*kernel_, pid, number)) != (writes ? O_WRONLY : O_RDONLY);
  });
}

std::uint64_t OpenFiles::local_peer_of(const TcpSocket& socket) const {
  const auto peer = std::find_if(sockets_.begin(), sockets_.end(), [&](const auto& entry) {
    return entry.second.local == socket.peer && entry.second.peer == socket.local;
  });
  return peer == sockets_.end() ? 0 : peer->first;
}

const Member* OpenFiles::other_end_of_socket(const Member& waiter, const std::string& target) {
  const auto* tcp = tcp_socket(waiter, target);
  const auto peer = tcp != nullptr ? local_peer_of(*tcp) : unix_peer_of(inode_of(target));
  return peer == 0 ? nullptr : best_holder(waiter, fmt::format("socket:[{}]", peer), [](Pid, int) { return true; });
}

const Member* OpenFiles::holder_of_locked_file(const Member& waiter, const std::string& path) {
  return best_holder(waiter, path,
                     [&](Pid pid, int number) { return contains(facts_of(*kernel_, pid, number), "lock:"); });
}

std::vector<std::string> OpenFiles::connections_of(const Member& member) {
  constexpr std::size_t kMostConnections = 16;
  std::vector<std::string> connections;
  for (const auto& entry : of(member)) {
    const auto* tcp = tcp_socket(member, entry.second);
    if (tcp != nullptr && !tcp->listens && connections.size() < kMostConnections && local_peer_of(*tcp) == 0) {
      connections.push_back(tcp->connection());
    }
  }
  return connections;
}

std::vector<std::string> OpenFiles::describe_all(const Member& member) {
  std::vector<std::string> lines;
  // Finding a holder may renew the list.
  for (const auto& [number, target] : Descriptors(of(member))) {
    const auto facts = facts_of(*kernel_, member.id.pid, number);
    const auto mode = access_mode(facts);
    auto text = target + (contains(facts, "lock:") ? "  (locked)" : "");
    if (const auto* tcp = tcp_socket(member, target)) {
      text = tcp->listens ? "TCP, listening on " + tcp->local : "TCP " + tcp->connection();
    }
    const auto* other = target.starts_with("pipe:")     ? other_end_of_pipe(member, target, mode == O_WRONLY)
                        : target.starts_with("socket:") ? other_end_of_socket(member, target)
                                                        : nullptr;
    if (other != nullptr && other->id != member.id) text += fmt::format("  to {} (PID {})", other->name, other->id.pid);
    lines.push_back(fmt::format("{:>3} {:<2} {}", number,
                                mode == O_RDONLY   ? "r"
                                : mode == O_WRONLY ? "w"
                                                   : "rw",
                                text));
  }
  if (lines.size() == kMostListed) lines.emplace_back("and more");
  return lines;
}

}  // namespace jobtop
