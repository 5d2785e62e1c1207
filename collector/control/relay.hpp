// Runs a debugger or a shell for the viewer, and sees it off safely however the viewer goes.
#pragma once

namespace jobtop {

void serve_relay();

}  // namespace jobtop
