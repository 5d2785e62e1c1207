#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace jobtop {

inline constexpr std::size_t kMaxHosts = 100'000;

// No program could take it for an option or a command.
bool is_host_name(std::string_view name);

// Expands "a,b,n[01-16]" in order, each host once. Throws UsageError for a malformed list, for more than kMaxHosts,
// and for a name that a program could take for an option or a command.
std::vector<std::string> expand_hosts(std::string_view list);

// Reads a host file as Open MPI ("n1 slots=2"), MPICH ("n1:2") or PBS (a host repeated) write it, or a
// rankfile.
// `name` labels errors.
std::vector<std::string> parse_host_file(std::string_view text, std::string_view name);

// The inverse of expand_hosts, keeping the order: "n[1-3],login".
std::string compress_hosts(const std::vector<std::string>& hosts);

// For sentences: the same, cut short with a count if it is long.
std::string abridged_hosts(const std::vector<std::string>& hosts);

}  // namespace jobtop
