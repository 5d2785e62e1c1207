// Debian has fmt only as a shared library, which compute nodes may lack. Its code is compiled here, once: as a header
// it would be compiled again for every file. fmt::format needs only this function.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include <string>

namespace jobtop {
namespace {

[[gnu::used]] std::string (*const kVformat)(fmt::string_view, fmt::format_args) = &fmt::vformat;

}  // namespace
}  // namespace jobtop
