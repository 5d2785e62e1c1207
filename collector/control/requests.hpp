// What a collector does to the job when the user asks. Each checks first that a PID still means the same process.
#pragma once

#include "collector/kernel/kernel.hpp"
#include "common/wire/messages.hpp"

namespace jobtop {

ActionReply send_signals(Kernel& kernel, const SignalRequest& request);
ActionReply apply_bindings(Kernel& kernel, const RebindRequest& request);

// The number of "TERM"; nothing for a name that is not offered.
std::optional<int> signal_named(std::string_view name);

}  // namespace jobtop
