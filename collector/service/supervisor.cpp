#include "collector/service/supervisor.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "collector/control/uplink.hpp"
#include "collector/kernel/exit_watch.hpp"
#include "collector/sampling/room_meter.hpp"
#include "collector/service/streamer.hpp"
#include "common/system/child.hpp"

namespace jobtop {
namespace {

constexpr int kMostRestarts = 5;
// Beyond this, the viewer is not reading, and samples are dropped rather than kept at the job's expense.
constexpr std::size_t kMostBacklog = 256 * kKiB;

class Supervisor {
 public:
  Supervisor() : rank_reader_(false, {[this](Message&& message) { take_ranks(message); }}) {}
  void run();

 private:
  void start_collector();
  void take_ranks(const Message& message);
  void take_orders();
  void pass_output();
  void report_exits(bool terminating);
  void notice_collector_end();
  void see_job_out();
  void check_room();

  SignalPipe signals_{SIGTERM, SIGCHLD};
  Uplink uplink_;
  Kernel kernel_;
  RoomMeter room_{kernel_};
  Seconds room_due_at_ = 0;
  ExitWatch exits_;
  FrameReader rank_reader_;
  std::optional<Configure> configuration_;
  Child collector_;
  std::string to_collector_;
  std::string unfinished_frame_;
  Seconds restart_at_ = 0;
  Seconds started_at_ = 0;
  int restarts_ = 0;
  bool done_ = false;
};

void Supervisor::start_collector() {
  collector_ = fork_child([] {
    ignore_signals_but({});
    die_with_parent();
    return stream_samples();
  });
  set_non_blocking(collector_.input.get());
  set_non_blocking(collector_.output.get());
  to_collector_ = frame_of({"", *configuration_});
  unfinished_frame_.clear();
  started_at_ = steady_now();
}

void Supervisor::take_ranks(const Message& message) {
  report_exits(false);
  if (const auto* living = std::get_if<LivingRanks>(&message.body)) exits_.watch(living->ranks);
}

void Supervisor::take_orders() {
  for (auto& body : uplink_.receive()) {
    if (const auto* configure = std::get_if<Configure>(&body)) configuration_ = *configure;
    if (collector_.pid > 0 && to_collector_.size() < kMostBacklog) to_collector_ += frame_of({"", std::move(body)});
  }
}

void Supervisor::pass_output() {
  const auto bytes = read_some(collector_.output.get());
  if (!bytes) return collector_.output.reset();
  unfinished_frame_ += *bytes;
  if (const auto end = bytes->rfind('\n'); end != std::string::npos) {
    const auto whole = unfinished_frame_.size() - (bytes->size() - end - 1);
    uplink_.forward(std::string_view(unfinished_frame_).substr(0, whole));
    unfinished_frame_.erase(0, whole);
  }
}

void Supervisor::report_exits(bool terminating) {
  if (auto ended = exits_.collect(terminating); !ended.empty()) uplink_.send(Exits{std::move(ended)});
}

void Supervisor::notice_collector_end() {
  const auto status = collector_.pid > 0 ? wait_for_exit(collector_.pid, 0) : std::nullopt;
  if (!status) return;
  for (int piece = 0; collector_.output && piece < 64; ++piece) pass_output();
  collector_ = {};
  if (shell_status(*status) == 128 + SIGKILL) exits_.discount_oom_kill();
  // With a status of its own, it has said goodbye itself.
  done_ = shell_status(*status) < 128;
  restarts_ = steady_now() - started_at_ > 60 ? 1 : restarts_ + 1;
  restart_at_ = steady_now() + restarts_;
  if (!done_ && restarts_ > kMostRestarts) {
    uplink_.send(Goodbye{ExitReason::kFailed,
                         fmt::format("its collector was killed by {} again and again; the job may be out of memory",
                                     signal_name(shell_status(*status) - 128))});
    done_ = true;
  }
}

// The scheduler signals the ranks at the same moment, and their ends belong in the account.
void Supervisor::see_job_out() {
  report_exits(true);
  for (const auto deadline = steady_now() + 0.4; steady_now() < deadline; usleep(20'000)) report_exits(true);
  uplink_.send(Goodbye{ExitReason::kTerminated, ""});
  done_ = true;
}

// The less room there is, the sooner we look again, so that we are gone before a growing job needs our memory.
void Supervisor::check_room() {
  constexpr double kFastestGrowth = 500.0 * kMiB;
  if (!configuration_ || steady_now() < room_due_at_) return;
  const auto limit = room_.tightest();
  const auto room = limit ? static_cast<double>(limit->headroom()) : kFastestGrowth;
  room_due_at_ = steady_now() + std::clamp(room / kFastestGrowth, 0.01, 1.0);
  if (!limit || limit->headroom() >= configuration_->memory_reserve) return;
  uplink_.send(Goodbye{ExitReason::kLowMemory, "", limit});
  done_ = true;
}

void Supervisor::run() {
  uplink_.send(Hello{process_path(getpid(), "exe")});
  const auto orphan_seconds = [this] {
    return configuration_ ? configuration_->orphan_seconds : Configure().orphan_seconds;
  };
  for (; !done_ && !uplink_.is_abandoned(orphan_seconds()); check_room()) {
    if (configuration_ && collector_.pid < 0 && steady_now() >= restart_at_) start_collector();
    std::array<pollfd, 7> events{{uplink_.input_event(),
                                  {uplink_.backlog() < kMostBacklog ? collector_.output.get() : -1, POLLIN, 0},
                                  {collector_.errors.get(), POLLIN, 0},
                                  {to_collector_.empty() ? -1 : collector_.input.get(), POLLOUT, 0},
                                  {signals_.descriptor(), POLLIN, 0},
                                  {exits_.descriptor(), POLLIN, 0},
                                  uplink_.output_event()}};
    wait_for_events(events, std::min(exits_.timeout(), configuration_ ? room_due_at_ - steady_now() : 1));
    const auto signal = events[4].revents != 0 ? signals_.take() : std::nullopt;
    report_exits(signal == SIGTERM);
    if (events[0].revents != 0) take_orders();
    if (events[1].revents != 0) pass_output();
    if (events[2].revents != 0) {
      const auto bytes = read_some(collector_.errors.get());
      bytes ? rank_reader_.feed(*bytes) : collector_.errors.reset();
    }
    if (!write_some(collector_.input.get(), to_collector_)) to_collector_.clear();
    uplink_.flush();
    if (signal == SIGCHLD) notice_collector_end();
    if (signal == SIGTERM) see_job_out();
  }
  if (collector_.pid > 0) kill_and_reap(collector_.pid);
  report_exits(false);
  if (!done_)
    uplink_.send(Goodbye{ExitReason::kFailed, "its collector heard nothing from jobtop for too long, and left"});
  uplink_.flush_for(1);
}

}  // namespace

void serve_supervisor() { Supervisor().run(); }

}  // namespace jobtop
