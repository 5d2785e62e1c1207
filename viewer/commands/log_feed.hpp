// Follows the job's log, or a step's output, for the log view.
#pragma once

#include "viewer/screens/view_data.hpp"
#include "viewer/session/job_session.hpp"
#include "viewer/transport/remote_program.hpp"

namespace jobtop {

class LogFeed {
 public:
  LogFeed(EventLoop& loop, const JobSession& session, LogText& log, std::uint32_t orphan_seconds)
      : loop_(loop), session_(session), log_(log), orphan_seconds_(orphan_seconds) {}

  // To be called often while the log is in view. Returns whether there is anything new to draw.
  bool poll();
  // From stdout to stderr and back; from a step's output, to the log.
  void switch_stream();
  // It gets no input, so that nothing typed can reach the job.
  void attach_to_step(const ChildSpec& follower);

 private:
  void start(const std::string& title, const ChildSpec& reader);
  void take(std::string_view bytes);

  EventLoop& loop_;
  const JobSession& session_;
  LogText& log_;
  std::uint32_t orphan_seconds_;
  std::size_t stream_ = 0;
  bool shows_step_ = false;
  bool has_news_ = false;
  std::string complaints_;
  Command command_;
  // Empty once it has ended.
  std::optional<Subprocess> local_;
  std::optional<RemoteProgram> remote_;
};

}  // namespace jobtop
