#pragma once

#include "viewer/stored/moments.hpp"

namespace jobtop::format1 {

// Throws cereal::Exception on malformed input.
Moment read_moment(std::string_view bytes);

}  // namespace jobtop::format1
