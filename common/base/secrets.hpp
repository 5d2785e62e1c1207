// Passwords and tokens in commands, scripts and logs, which must reach no screen, report or recording.
#pragma once

#include <string>
#include <string_view>

namespace jobtop {

// `text` with *** in place of each value that its name, its place or its own form marks as a secret. Text that will be
// cut short must pass through here first.
std::string mask_secrets(std::string_view text);

}  // namespace jobtop
