// Text from outside (process names, job names, logs) may hold any bytes. It passes through here before anyone sees it.
#pragma once

#include <string>
#include <string_view>

namespace jobtop {

// Code points that are safe to show: broken UTF-8 becomes U+FFFD, a tab a space, and controls (which include escapes,
// newlines and the marks that reverse writing direction) a visible ^X or '?'. Secrets are masked.
std::u32string printable_code_points(std::string_view bytes);

// The same, as UTF-8.
std::string printable(std::string_view bytes);

// The same without the masking, for text that is still to be parsed.
std::string without_controls(std::string_view bytes);

void append_utf8(std::string& text, char32_t code_point);

}  // namespace jobtop
