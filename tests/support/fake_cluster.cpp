#include "tests/support/fake_cluster.hpp"

#include <set>

#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"

namespace jobtop {

Subscription FakeClock::after(Seconds delay, std::function<void()> handler) {
  auto held = std::make_shared<std::function<void()>>(std::move(handler));
  timers_.emplace(now_ + std::max(delay, 1e-4), held);
  return held;
}

void FakeClock::pass(Seconds duration) {
  const auto end = now_ + duration;
  while (!timers_.empty() && timers_.begin()->first <= end) {
    const auto timer = timers_.extract(timers_.begin());
    now_ = std::max(now_, timer.key());
    if (const auto handler = timer.mapped().lock()) (*handler)();
  }
  now_ = end;
}

class FakeCluster::Stream : public Connection {
 public:
  Stream(FakeCluster& cluster, const Launch& wanted, Handlers given)
      : launch(wanted),
        handlers(std::move(given)),
        running(wanted.nodes.begin(), wanted.nodes.end()),
        cluster_(cluster) {
    cluster_.streams_.push_back(this);
    cluster_.most_connections = std::max(cluster_.most_connections, cluster_.streams_.size());
    timer_ = cluster_.clock_.after(0.1, [this] { speak(); });
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override { cluster_.streams_.remove(this); }

  void send(Body body) override { cluster_.heartbeats += std::holds_alternative<Configure>(body) ? 1 : 0; }
  void close_input() override {}
  std::size_t backlog() const override { return 0; }
  std::uint64_t damaged_frames() const override { return 0; }
  std::string explain_failure() override { return "the launcher failed"; }
  void note_absence() override {}
  bool is_clogged() const override { return false; }

  Launch launch;
  Handlers handlers;
  std::set<std::string> running;

 private:
  void speak() {
    for (const auto& name : std::set(running)) {
      const auto& node = cluster_.nodes[name];
      if (!node.has_collector && !launch.upload) {
        running.erase(name);
        handlers.launch_error({name, "no collector", "/here/collector"});
      } else if (node.is_reachable) {
        NodeReport report{.summary = node.summary};
        report.state.memory.unclaimed_oom_kills = node.unclaimed_oom_kills;
        handlers.message({name, sequence_ == 0 ? Body(Hello{"/proc/9/exe"}) : Sample{sequence_ - 1, report}});
      }
    }
    timer_ = cluster_.clock_.after(sequence_++ == 0 ? 0.2 : 1, [this] { speak(); });
  }

  FakeCluster& cluster_;
  std::uint32_t sequence_ = 0;
  Subscription timer_;
};

FakeCluster::FakeCluster(FakeClock& clock)
    : job{.info = {.id = "7", .scheduler = SchedulerKind::kSlurm}, .nodes = {"n1", "n2", "n3"}}, clock_(clock) {}

ResolvedTarget FakeCluster::target() {
  return {.scope = {.kind = ScopeKind::kJob},
          .job = job,
          .scheduler = shared_from_this(),
          .transport_for = [this](const ScheduledJob& current) { return transport_for(current, {}); }};
}

void FakeCluster::say(const std::string& node, const Body& body) {
  for (auto* stream : streams_) {
    if (!stream->running.contains(node)) continue;
    if (std::holds_alternative<Goodbye>(body)) stream->running.erase(node);
    stream->handlers.message({node, body});
  }
}

void FakeCluster::end_connections() {
  for (auto* stream : streams_) {
    stream->running.clear();
    stream->handlers.ended(1);
  }
}

std::string FakeCluster::open_connections() const {
  std::vector<std::string> lists;
  for (const auto* stream : streams_) lists.push_back(compress_hosts(stream->launch.nodes));
  return join(lists, " ");
}

std::unique_ptr<Connection> FakeCluster::connect(const Launch& launch, Connection::Handlers handlers) {
  return std::make_unique<Stream>(*this, launches.emplace_back(launch), std::move(handlers));
}

Subscription FakeCluster::probe(const NodeNames& names, std::function<void(Probe)> on_result) {
  Probe result;
  for (const auto& name : names) result.nodes[name] = nodes[name].probe;
  return clock_.after(0.05, [result, on_result = std::move(on_result)] { on_result(result); });
}

Subscription FakeCluster::poll(const std::vector<ScheduledJob>& /*jobs*/, std::function<void(JobPoll)> on_result) {
  ++polls;
  return clock_.after(
      0.05, [answer = JobPoll{controller_trouble, {job}}, on_result = std::move(on_result)] { on_result(answer); });
}

Subscription FakeCluster::list(const JobSelection& /*selection*/, std::function<void(JobList)> on_result) {
  ++polls;
  return clock_.after(0.05, [this, on_result = std::move(on_result)] { on_result({controller_trouble, queue}); });
}

Subscription FakeCluster::account(const std::vector<std::string>& /*ids*/, std::function<void(Accounts)> on_result) {
  return clock_.after(0.05, [this, on_result = std::move(on_result)] {
    on_result({{accounted.empty() ? "there are no accounts" : "", accounted}});
  });
}

Subscription FakeCluster::other_runs(const ScheduledJob& /*asked*/,
                                     std::function<void(std::vector<LoggedRun>)> on_result) {
  return clock_.after(0.05, [on_result = std::move(on_result)] { on_result({}); });
}

Subscription FakeCluster::confirm_oom_kill(const ScheduledJob& /*asked*/, const std::vector<std::string>& /*log_paths*/,
                                           std::function<void(bool)> on_result) {
  return clock_.after(0.05, [this, on_result = std::move(on_result)] { on_result(oom_kill_was_the_jobs); });
}

}  // namespace jobtop
