// --log FILE: what jobtop runs, what that says, and each retry, for a failure at a site that we cannot see.
#pragma once

#include <string>
#include <string_view>

namespace jobtop {

// Appends to the file. Throws UsageError if it cannot be written.
void open_debug_log(const std::string& path);

// Each line of `text` after the time and `topic`. Does nothing unless the log is open, or in a forked child.
void debug_log(std::string_view topic, std::string_view text);

}  // namespace jobtop
