#include "collector/activity/profile_worker.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include "collector/kernel/proc_files.hpp"
#include "common/wire/codec.hpp"

namespace jobtop {
namespace {

constexpr Bytes kLeastProfileRoom = 48 * kMiB;
constexpr Bytes kMostProfileBudget = 128 * kMiB;
// For reading symbols, which a dead file server can hold up for ever.
constexpr Seconds kNamingTime = 20;

}  // namespace

void ProfileWorker::finish(Profile profile) {
  if (child_.pid > 0) kill_and_reap(child_.pid);
  child_ = {};
  output_ = std::string();
  on_reply_({id_, std::move(profile)});
}

void ProfileWorker::request(const ProfileRequest& request, const std::vector<ProfileTarget>& targets,
                            std::optional<Bytes> spare) {
  if (child_.pid > 0) finish({.problems = {"a newer request replaced this one"}});
  id_ = request.id;
  deadline_ = steady_now() + request.duration + kNamingTime;
  const auto room = spare.value_or(2 * kMostProfileBudget);
  if (room < kLeastProfileRoom) {
    return finish({.problems = {fmt::format("a profile needs {} of the job's memory, which has only {} to spare",
                                            spoken_bytes(kLeastProfileRoom), spoken_bytes(room))}});
  }
  try {
    child_ = fork_child([&] {
      ignore_signals_but({});
      die_with_parent();
      // It then never takes a CPU from the job when it wakes, but waits its turn.
      const sched_param no_priority{};
      sched_setscheduler(0, SCHED_BATCH, &no_priority);
      auto profile = take_profile(targets, request.duration, std::min(kMostProfileBudget, room / 2));
      return write_all(STDOUT_FILENO, encode_message({"", ProfileReply{request.id, std::move(profile)}})) ? 0 : 1;
    });
    set_non_blocking(child_.output.get());
  } catch (const std::runtime_error& error) {
    finish({.problems = {error.what()}});
  }
}

void ProfileWorker::poll() {
  if (child_.pid < 0) return;
  if (const auto bytes = read_some(child_.output.get())) {
    output_ += *bytes;
    if (steady_now() <= deadline_) return;
    Kernel kernel;
    const bool runs = read_task_stat(kernel, process_path(child_.pid, "stat")).value_or(TaskStat()).state == 'R';
    finish({.problems = {runs ? "the profiler got too little of the job's CPUs to finish in time"
                              : "the job's memory or files do not answer"}});
    return;
  }
  auto message = decode_message(output_);
  auto* reply = message ? std::get_if<ProfileReply>(&message->body) : nullptr;
  finish(reply != nullptr ? std::move(reply->profile)
                          : Profile{.problems = {"the profiler died, perhaps for lack of memory"}});
}

}  // namespace jobtop
