// Reading a scheduler's reply, in which names and paths are any bytes that a job's owner chose.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "viewer/scheduler/scheduler.hpp"

namespace jobtop {

// For the fields of one reply. It is drawn at random, so no text in a job can hold it.
std::string new_separator();
// Keeps empty pieces.
std::vector<std::string_view> split_at(std::string_view text, std::string_view separator);

// `parse` throws Failure for a reply that it cannot read whole, which is then the trouble unless there is other.
JobList read_reply(std::string trouble, const std::function<std::vector<ScheduledJob>()>& parse);
[[noreturn]] void refuse_reply(std::string_view program);

}  // namespace jobtop
