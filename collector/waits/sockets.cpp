#include "collector/waits/sockets.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <cstring>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// Both ends must come to the same text, also when one of them has an IPv4 address in an IPv6 socket.
std::string address_text(const std::array<std::uint32_t, 4>& address, bool is_v6, unsigned port) {
  const bool is_mapped = is_v6 && address[0] == 0 && address[1] == 0 && address[2] == htonl(0xffff);
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_v6 && !is_mapped ? AF_INET6 : AF_INET, &address[is_mapped ? 3 : 0], text.data(), text.size());
  return is_v6 && !is_mapped ? fmt::format("[{}]:{}", text.data(), port) : fmt::format("{}:{}", text.data(), port);
}

// "0100007F:7359": words as they lie in memory, and the port.
std::string parse_address(std::string_view field) {
  const auto parts = split(field, ':');
  std::array<std::uint32_t, 4> address{};
  for (std::size_t word = 0; word < address.size() && 8 * word < parts.front().size(); ++word) {
    address.at(word) = parse_number<std::uint32_t>(parts.front().substr(8 * word, 8), 16).value_or(0);
  }
  return address_text(address, parts.front().size() > 8, parse_number<unsigned>(parts.back(), 16).value_or(0));
}

}  // namespace

std::map<std::uint64_t, TcpSocket> parse_tcp_sockets(std::string_view table) {
  std::map<std::uint64_t, TcpSocket> sockets;
  for (const auto line : words(table, "\n")) {
    const auto fields = words(line);
    const auto inode = fields.size() > 9 ? parse_number<std::uint64_t>(fields[9]).value_or(0) : 0;
    if (inode == 0) continue;
    const auto state = parse_number<int>(fields[3], 16);
    sockets[inode] = {parse_address(fields[1]), parse_address(fields[2]), state == TCP_LISTEN, state == TCP_SYN_SENT};
  }
  return sockets;
}

std::string describe_socket_address(std::string_view bytes) {
  sockaddr_in v4{};
  sockaddr_in6 v6{};
  if (bytes.size() < sizeof v6) return "";
  std::memcpy(&v4, bytes.data(), sizeof v4);
  std::memcpy(&v6, bytes.data(), sizeof v6);
  if (v4.sin_family != AF_INET && v4.sin_family != AF_INET6) return "";
  std::array<std::uint32_t, 4> address{v4.sin_addr.s_addr};
  if (v4.sin_family == AF_INET6) std::memcpy(address.data(), &v6.sin6_addr, sizeof address);
  return address_text(address, v4.sin_family == AF_INET6, ntohs(v4.sin_port));
}

std::uint64_t unix_peer_of(std::uint64_t inode) {
  struct Request {
    nlmsghdr header;
    unix_diag_req body;
  };
  // Asked for nothing else, the kernel puts the peer first.
  struct Reply {
    nlmsghdr header;
    unix_diag_msg body;
    rtattr attribute;
    std::uint32_t peer;
  };
  const Request request{{.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
                        {.sdiag_family = AF_UNIX,
                         .udiag_ino = static_cast<std::uint32_t>(inode),
                         .udiag_show = UDIAG_SHOW_PEER,
                         .udiag_cookie = {~0U, ~0U}}};
  Reply reply{};
  const Descriptor kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
  const bool is_answered = send(kernel.get(), &request, sizeof request, 0) > 0 &&
                           recv(kernel.get(), &reply, sizeof reply, 0) == sizeof reply &&
                           reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && reply.attribute.rta_type == UNIX_DIAG_PEER;
  return is_answered ? reply.peer : 0;
}

}  // namespace jobtop
