// The collector's child that takes one profile.
#pragma once

#include "collector/activity/profiler.hpp"
#include "common/system/child.hpp"
#include "common/wire/messages.hpp"

namespace jobtop {

class ProfileWorker {
 public:
  explicit ProfileWorker(std::function<void(ProfileReply&&)> on_reply) : on_reply_(std::move(on_reply)) {}
  // Every request gets one reply. `spare` is the memory that the job does not need.
  void request(const ProfileRequest& request, const std::vector<ProfileTarget>& targets, std::optional<Bytes> spare);
  pollfd event() const { return {child_.output.get(), POLLIN, 0}; }
  // To be called when the event has fired, and every few seconds.
  void poll();

 private:
  void finish(ProfileReply reply);
  void fail(std::string problem);

  std::function<void(ProfileReply&&)> on_reply_;
  Child child_;
  std::string output_;
  std::uint32_t id_ = 0;
  Seconds deadline_ = 0;
};

}  // namespace jobtop
