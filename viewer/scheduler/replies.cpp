#include "viewer/scheduler/replies.hpp"

#include <fmt/format.h>

#include <random>

#include "common/base/error.hpp"

namespace jobtop {

std::string new_separator() {
  std::random_device random;
  // squeue would take a digit or a dot in front for a width, and a comma for the next field.
  return fmt::format("|{:08x}{:08x}|", random(), random());
}

std::vector<std::string_view> split_at(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  pieces.push_back(text);
  return pieces;
}

JobList read_reply(std::string trouble, const std::function<std::vector<ScheduledJob>()>& parse) {
  try {
    auto jobs = parse();
    return {std::move(trouble), std::move(jobs)};
  } catch (const Failure& failure) {
    return {trouble.empty() ? failure.what() : trouble};
  }
}

void refuse_reply(std::string_view program) {
  throw Failure(
      fmt::format("the answer of {} is not in the form that was asked for; --log FILE shows the command", program));
}

}  // namespace jobtop
