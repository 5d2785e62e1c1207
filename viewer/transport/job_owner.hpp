// Root looks at a job only through children that have become its owner.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace jobtop {

// By name or number.
std::optional<uid_t> find_user(const std::string& name);
// The number, for a user who has no name here.
std::string user_name(uid_t user);

// For a forked child of root, for good: takes the user's groups and ids, and keeps nothing of root's environment but
// what finds programs and the scheduler. Throws Failure.
void become_user(uid_t user);

}  // namespace jobtop
