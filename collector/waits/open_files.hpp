// The descriptors of the job's processes, and so who is at the other end of one. Any of this can block.
#pragma once

#include <functional>

#include "collector/waits/sockets.hpp"

namespace jobtop {

// What is needed of a process to say whom it waits for, or who waits for it.
struct Member {
  ProcessId id;
  Pid ppid = 0;
  std::string name;
  char state = '?';
  std::uint32_t thread_count = 0;
  std::shared_ptr<const Program> program;
  // When it last ran, on the kernel's clock.
  Seconds ran_at = 0;
};

// Numbers with what /proc shows for them: a path, "pipe:[7]", "socket:[8]".
using Descriptors = std::vector<std::pair<int, std::string>>;
Descriptors read_descriptors(Kernel& kernel, Pid pid, std::size_t most);
bool is_open_for_writing(Kernel& kernel, Pid pid, int descriptor);
// 7 of "pipe:[7]"; 0 for a path.
std::uint64_t inode_of(std::string_view target);
// The PID of a holder, in the text of /proc/locks or of a descriptor's fdinfo; -1 if the lock has no PID.
std::optional<Pid> holder_of_lock(std::string_view locks, std::optional<std::uint64_t> inode);

// Lists are read when first needed, and again only of processes that have run since, and once they are too old.
class OpenFiles {
 public:
  explicit OpenFiles(std::shared_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}
  void begin(std::vector<Member> members, Seconds most_age);

  Kernel& kernel() { return *kernel_; }
  const std::vector<Member>& members() const { return members_; }
  const Descriptors& of(const Member& member);
  // Null unless it is one of TCP.
  const TcpSocket* tcp_socket(const Member& owner, std::string_view target);
  // Each gives null if that is no process of the job on this node. It may be the waiter itself.
  const Member* other_end_of_pipe(const Member& waiter, const std::string& target, bool writes);
  const Member* other_end_of_socket(const Member& waiter, const std::string& target);
  const Member* holder_of_locked_file(const Member& waiter, const std::string& path);
  // Those whose other end is not on this node.
  std::vector<std::string> connections_of(const Member& member);
  // For people: "4w  /data/run.log  (locked)".
  std::vector<std::string> describe_all(const Member& member);

 private:
  struct List {
    Descriptors descriptors;
    std::optional<Seconds> read_at;
  };
  const Member* best_holder(const Member& waiter, const std::string& target,
                            const std::function<bool(Pid, int)>& qualifies);
  std::uint64_t local_peer_of(const TcpSocket& socket) const;

  std::shared_ptr<Kernel> kernel_;
  std::vector<Member> members_;
  Seconds most_age_ = 0;
  std::map<ProcessId, List> lists_;
  std::map<std::uint64_t, TcpSocket> sockets_;
  std::optional<Seconds> sockets_read_at_;
};

}  // namespace jobtop
