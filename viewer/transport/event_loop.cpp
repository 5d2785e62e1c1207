#include "viewer/transport/event_loop.hpp"

#include <fcntl.h>

#include <algorithm>
#include <map>
#include <utility>
// Boost 1.74's Asio needs <utility> first.
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "common/system/child.hpp"

namespace jobtop {
namespace {

namespace asio = boost::asio;

auto as_duration(Seconds seconds) {
  return std::chrono::duration_cast<std::chrono::steady_clock::duration>(std::chrono::duration<Seconds>(seconds));
}

// Waits again after every event, until its subscription is dropped, which the handler itself may do.
template <class Source>
struct Waiter {
  Source source;
  std::function<void(Source&, std::function<void(bool)>)> wait;
  std::function<void()> handler;
  bool dropped = false;
};

template <class Source>
void wait_again(const std::shared_ptr<Waiter<Source>>& waiter) {
  waiter->wait(waiter->source, [waiter](bool cancelled) {
    if (!waiter->dropped && !cancelled) waiter->handler();
    if (!waiter->dropped) wait_again(waiter);
  });
}

template <class Source, class Drop>
Subscription subscribe(std::shared_ptr<Waiter<Source>> waiter, Drop drop) {
  wait_again(waiter);
  return {waiter.get(), [waiter, drop](void*) {
            waiter->dropped = true;
            drop(waiter->source);
          }};
}

const auto kWhenDone = [](auto done) {
  return [done = std::move(done)](boost::system::error_code error, auto...) {
    done(error == asio::error::operation_aborted);
  };
};

Subscription watch_descriptor(asio::io_context& context, int descriptor, asio::posix::descriptor_base::wait_type type,
                              std::function<void()> handler) {
  using Stream = asio::posix::stream_descriptor;
  // Asio makes it non-blocking, which a terminal shared with the shell must not stay.
  const int flags = fcntl(descriptor, F_GETFL);
  auto subscription = subscribe(
      std::shared_ptr<Waiter<Stream>>(new Waiter<Stream>{
          Stream(context, descriptor), [type](Stream& stream, auto done) { stream.async_wait(type, kWhenDone(done)); },
          std::move(handler)}),
      [](Stream& stream) { stream.release(); });
  fcntl(descriptor, F_SETFL, flags);
  return subscription;
}

}  // namespace

struct EventLoop::Core {
  asio::io_context context{1};
  int stop_signal = 0;
  std::vector<Subscription> stop_signals;
  std::map<pid_t, std::weak_ptr<std::function<void(int)>>> children;
  Subscription child_signal;

  void reap() {
    std::vector<std::pair<std::weak_ptr<std::function<void(int)>>, int>> ended;
    std::erase_if(children, [&](const auto& child) {
      const auto status = wait_for_exit(child.first, 0);
      if (status) ended.emplace_back(child.second, shell_status(*status));
      return status.has_value();
    });
    for (const auto& [subscriber, status] : ended) {
      if (const auto handler = subscriber.lock()) (*handler)(status);
    }
  }
};

EventLoop::EventLoop() : core_(std::make_shared<Core>()) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  core_->child_signal = on_signal(SIGCHLD, [this] { core_->reap(); });
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    // nohup has asked for it to be ignored.
    if (number == SIGHUP && std::signal(SIGHUP, SIG_IGN) == SIG_IGN) continue;
    core_->stop_signals.push_back(on_signal(number, [this, number] { core_->stop_signal = number; }));
  }
}

EventLoop& EventLoop::for_user(uid_t user) {
  auto& loop = for_users_[user];
  if (!loop) loop.reset(new EventLoop(core_, user));
  return *loop;
}

EventLoop::~EventLoop() {
  if (child_user_) return;
  const auto deadline = steady_now() + 2;
  for (const auto& child : core_->children) wait_for_exit(child.first, deadline - steady_now());
}

Seconds EventLoop::now() const { return steady_now(); }
Seconds EventLoop::wall_time() const { return wall_now(); }

Subscription EventLoop::after(Seconds delay, std::function<void()> handler) {
  auto timer = std::make_shared<asio::steady_timer>(core_->context, as_duration(std::clamp(delay, 0.0, kForever)));
  timer->async_wait([held = std::weak_ptr(timer), handler = std::move(handler)](boost::system::error_code /*error*/) {
    if (!held.expired()) handler();
  });
  return timer;
}

Subscription EventLoop::when_exited(pid_t child, std::function<void(int)> handler) {
  auto held = std::make_shared<std::function<void(int)>>(std::move(handler));
  core_->children[child] = held;
  return held;
}

Subscription EventLoop::when_readable(int descriptor, std::function<void()> handler) {
  return watch_descriptor(core_->context, descriptor, asio::posix::descriptor_base::wait_read, std::move(handler));
}

Subscription EventLoop::when_writable(int descriptor, std::function<void()> handler) {
  return watch_descriptor(core_->context, descriptor, asio::posix::descriptor_base::wait_write, std::move(handler));
}

Subscription EventLoop::every(Seconds period, std::function<void()> handler) {
  using Timer = asio::steady_timer;
  const auto wait = [period](Timer& timer, auto done) {
    timer.expires_after(as_duration(period));
    timer.async_wait(kWhenDone(done));
  };
  return subscribe(std::shared_ptr<Waiter<Timer>>(new Waiter<Timer>{Timer(core_->context), wait, std::move(handler)}),
                   [](Timer& timer) { timer.cancel(); });
}

Subscription EventLoop::on_signal(int number, std::function<void()> handler) {
  using Signals = asio::signal_set;
  const auto wait = [number](Signals& signals, auto done) {
    signals.add(number);
    signals.async_wait(kWhenDone(done));
  };
  // A signal_set cannot be moved, so it is built in place.
  return subscribe(
      std::shared_ptr<Waiter<Signals>>(new Waiter<Signals>{Signals(core_->context), wait, std::move(handler)}),
      [](Signals& signals) {
        signals.clear();
        signals.cancel();
      });
}

void EventLoop::run_once(Seconds limit) {
  constexpr Seconds kMostBusyTime = 0.005;
  core_->context.run_one_for(as_duration(std::clamp(limit, 1e-4, 1.0)));
  for (const auto deadline = steady_now() + kMostBusyTime; core_->context.poll_one() > 0 && steady_now() < deadline;) {
  }
}

bool EventLoop::run_until(const std::function<bool()>& is_done, Seconds limit) {
  bool is_late = false;
  const auto deadline = after(limit, [&] { is_late = true; });
  for (; !is_done(); core_->context.run_one()) {
    if (core_->stop_signal != 0 || is_late) return false;
  }
  return true;
}

int EventLoop::stop_signal() const { return core_->stop_signal; }

void EventLoop::check_stop() const {
  if (core_->stop_signal != 0) throw Interrupted{core_->stop_signal};
}

}  // namespace jobtop
