// What the kernel tells of sockets, without touching them.
#pragma once

#include <map>

#include "collector/kernel/kernel.hpp"

namespace jobtop {

struct TcpSocket {
  // "10.0.0.1:29500"
  std::string local;
  std::string peer;
  bool listens = false;
  bool is_connecting = false;

  std::string connection() const { return local + " > " + peer; }
};

// By inode, from /proc/PID/net/tcp or tcp6.
std::map<std::uint64_t, TcpSocket> parse_tcp_sockets(std::string_view table);
// Of a sockaddr_in or sockaddr_in6; empty for any other.
std::string describe_socket_address(std::string_view bytes);
// The inode of the other end of a Unix socket; 0 if there is none, or the kernel will not say.
std::uint64_t unix_peer_of(std::uint64_t inode);

}  // namespace jobtop
