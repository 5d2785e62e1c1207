// A flame graph that zooms on a click with style sheets alone, so that the page needs no script.
#pragma once

#include "common/model/profile.hpp"

namespace jobtop {

std::string flame_graph(const Profile& profile);

}  // namespace jobtop
