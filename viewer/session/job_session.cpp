#include "viewer/session/job_session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "common/base/error.hpp"
#include "common/postmortem/postmortem.hpp"

namespace jobtop {
namespace {

// One squeue is two requests to the controller.
constexpr Seconds kSlurmPeriod = 61;
// While a job waits to start or resume, Slurm is the only source of news.
constexpr Seconds kSlurmPeriodInDoubt = 31;

bool has_status(const JobState& state, NodeStatus status) {
  return std::any_of(state.nodes.begin(), state.nodes.end(), [&](const Node& node) { return node.status == status; });
}

}  // namespace

JobSession::JobSession(EventLoop& loop, ResolvedTarget target, Settings settings, bool may_abridge)
    : loop_(loop),
      target_(std::move(target)),
      settings_(std::move(settings)),
      may_abridge_(may_abridge),
      tracker_(target_.info, target_.route.nodes(), settings_.interval, settings_.thresholds) {
  if (target_.info.state == "RUNNING") start_pool();
  refresh();
  tick();
}

void JobSession::start_pool() {
  const auto nodes = target_.route.nodes();
  tracker_.set_nodes(nodes);
  const auto& job = state().job;
  configuration_ = {target_.scope,
                    settings_.interval,
                    settings_.orphan_seconds,
                    settings_.thresholds,
                    {job.elapsed, job.time_left(), static_cast<std::uint32_t>(nodes.size())},
                    !may_abridge_ || nodes.size() <= settings_.detail_nodes,
                    {},
                    std::nullopt,
                    settings_.memory_reserve_mb * kMiB};
  pool_.emplace(loop_, target_.route, settings_.ssh_batch, configuration_,
                CollectorPool::Listener{[this](std::size_t node, Body&& body) { receive(node, std::move(body)); },
                                        [this](std::size_t node, const std::string& why) {
                                          tracker_.lose(node, why);
                                          has_news_ = true;
                                        }});
}

void JobSession::receive(std::size_t node, Body&& body) {
  const auto& name = state().nodes[node].name;
  const auto replies_to = [&](std::uint32_t id) {
    const auto found = requests_.find(id);
    return found != requests_.end() && found->second->awaited.erase(node) > 0 ? found->second.get() : nullptr;
  };
  if (auto* stacks = std::get_if<StacksReply>(&body)) {
    if (auto* replies = replies_to(stacks->id)) {
      for (auto& process : stacks->processes) replies->stacks.emplace_back(std::move(process)).node = name;
    }
  } else if (auto* action = std::get_if<ActionReply>(&body)) {
    if (auto* replies = replies_to(action->id)) {
      for (const auto& problem : action->problems) replies->problems.push_back(fmt::format("{}: {}", name, problem));
      replies->previous_bindings[name] = std::move(action->previous);
    }
  } else {
    const bool is_sample = std::holds_alternative<Sample>(body);
    tracker_.receive(node, std::move(body), clock());
    has_news_ = true;
    if (is_sample) on_sample(state().nodes[node]);
  }
}

void JobSession::refresh() {
  refreshed_at_ = clock();
  has_news_ = false;
  if (!has_ended()) tracker_.advance(refreshed_at_, wall_now());
  if (pool_) {
    tracker_.state().lost_frames = std::max(tracker_.missed_samples(), pool_->damaged_frames());
    configuration_.facts.elapsed = state().job.elapsed;
    configuration_.facts.time_left = state().job.time_left();
    pool_->configure(configuration_, false);
  }
  ++version_;
}

void JobSession::tick() {
  const auto now = clock();
  const bool starting = now < 3 || (now < 30 && !is_settled());
  if (!timer_ || starting != ticks_fast_) {
    ticks_fast_ = starting;
    timer_ = loop_.every(starting ? 0.015 : 0.1, [this] { tick(); });
  }
  if (pool_) pool_->poll(state().job.state == "RUNNING");
  if (!has_ended()) {
    if (target_.job) poll_slurm();
    conclude();
  }
  std::erase_if(requests_, [&](auto& entry) {
    const auto& awaited = entry.second->awaited;
    const auto may_answer = [&](std::size_t node) {
      return node < state().nodes.size() && state().nodes[node].is_live();
    };
    if (now > entry.second->deadline || std::none_of(awaited.begin(), awaited.end(), may_answer)) {
      give_up_on(*entry.second);
    }
    return entry.second->is_complete();
  });
  // Judging takes time in proportion to the nodes.
  const auto pause =
      std::min(settings_.interval / 2, (starting ? 0.02 : 0.2) + 1e-4 * static_cast<double>(state().nodes.size()));
  if (now - refreshed_at_ >= (has_news_ ? pause : std::max(pause, 0.5))) refresh();
}

void JobSession::poll_slurm() {
  if (slurm_query_) {
    if (const auto* answer = slurm_query_->result()) {
      take_slurm_answer(*answer);
      slurm_query_.reset();
    }
    return;
  }
  // The nodes show a change of state sooner than a poll would: all fall quiet, or speak again.
  const bool running = state().job.state == "RUNNING";
  const bool alive = has_status(state(), NodeStatus::kOk) || (running && has_status(state(), NodeStatus::kConnecting));
  const bool in_doubt = running != alive || state().job.state == "COMPLETING" || (!pool_ && state().job.is_alive());
  if (!in_doubt) urgent_questions_ = 0;
  const auto period =
      in_doubt ? std::min(kSlurmPeriodInDoubt, (pool_ ? 0.5 : 2) * std::pow(2, std::min(urgent_questions_, 8)))
               : kSlurmPeriod;
  if ((ended_at_ && !in_doubt) || clock() - asked_slurm_at_ < period) return;
  asked_slurm_at_ = clock();
  urgent_questions_ += in_doubt ? 1 : 0;
  slurm_query_.emplace(loop_, squeue_command(is_job_id(target_.info.id) ? target_.info.id : target_.job->raw_id),
                       kSlurmTimeout);
}

void JobSession::take_slurm_answer(const Captured& answer) {
  has_news_ = true;
  const auto trouble = squeue_trouble(answer);
  tracker_.state().notice =
      trouble.empty() ? "" : "Slurm's controller does not answer, so the job's state may be out of date";
  if (!trouble.empty()) return;
  auto jobs = parse_jobs(answer.output);
  // The tasks of a pending array get ids of their own as they start.
  if (jobs.size() > 1) std::erase_if(jobs, [&](const SlurmJob& job) { return job.raw_id != target_.job->raw_id; });
  auto job = select_job(std::move(jobs), target_.info.id);
  if (!job) {
    job = target_.job;
    job->info = state().job;
    job->info.state = "UNKNOWN";
  }
  if (pool_ && (job->restarts != target_.job->restarts || job->info.state == "PENDING")) {
    pool_.reset();
    tracker_.end_nodes();
    urgent_questions_ = 0;
  }
  target_ = target_of(std::move(*job), target_.route.launcher, settings_);
  tracker_.set_job(target_.info, clock());
  if (!pool_ && target_.info.state == "RUNNING") start_pool();
}

void JobSession::conclude() {
  // How long Slurm may take to settle on a final state, and collectors to tell how the last ranks went.
  constexpr Seconds kMostCompletingTime = 45;
  constexpr Seconds kLastWords = 2;
  auto& state = tracker_.state();
  if (target_.scope.kind == ScopeKind::kTree && has_status(state, NodeStatus::kEnded)) state.job.state = "ENDED";
  if (state.job.is_alive()) return ended_at_.reset();
  const auto since_end = clock() - *(ended_at_ = ended_at_.value_or(clock()));
  if (state.job.state == "COMPLETING" && since_end < kMostCompletingTime) return;
  if (has_status(state, NodeStatus::kOk) && since_end < kLastWords) return;

  // Launchers write a rank's death to stderr.
  const auto paths = log_paths();
  Ending ending{.started_at = tracker_.started_at(), .log_path = paths.empty() ? "" : paths.back()};
  if (!ending.log_path.empty()) {
    // A file server that hangs must not hang us.
    if (!log_query_) log_query_.emplace(loop_, Command{"tail", "-c", "65536", "--", ending.log_path}, 5);
    const auto* log = log_query_->result();
    if (log == nullptr) return;
    if (log->status == 0) ending.log = log->output;
    for (const auto& path : paths) {
      const auto folder = std::filesystem::path(path).parent_path();
      if (log->status == 1 && !file_exists(folder)) ending.missing_log_folder = folder;
    }
  }
  if (target_.job) ending.wait_status = target_.job->wait_status;
  pool_.reset();
  refresh();
  state.postmortem = make_postmortem(state, ending);
  tracker_.end_nodes();
}

std::vector<std::string> JobSession::log_paths() const {
  auto paths = state().log_paths();
  return paths.empty() && target_.job ? target_.job->log_paths : paths;
}

bool JobSession::is_settled() const {
  return state().job.state != "RUNNING" || !has_status(state(), NodeStatus::kConnecting);
}

std::string JobSession::total_failure() const {
  const auto& nodes = state().nodes;
  const auto failed = [](const Node& node) {
    return node.status == NodeStatus::kLost && !node.report && !node.left_at_limit;
  };
  if (nodes.empty() || !std::all_of(nodes.begin(), nodes.end(), failed)) return "";
  if (target_.route.launcher == Launcher::kLocal) return nodes.front().note;
  return fmt::format("cannot watch {}{}: {}", nodes.front().name, nodes.size() > 1 ? " or any other node" : "",
                     nodes.front().note);
}

bool JobSession::is_in_doubt() const {
  return target_.job && (urgent_questions_ == 0 || slurm_query_ || !state().job.is_alive());
}

void JobSession::settle() {
  loop_.run_until([&] { return is_settled(); });
  loop_.run_until([&] { return total_failure().empty() || !is_in_doubt(); }, 2);
  loop_.check_stop();
  if (const auto failure = total_failure(); !failure.empty() && state().job.is_alive()) throw Failure(failure);
  refresh();
}

void JobSession::set_interval(Seconds interval) {
  tracker_.state().interval = configuration_.interval = settings_.interval = interval;
  if (pool_) pool_->configure(configuration_, true);
}

void JobSession::focus(const std::vector<std::string>& nodes, const std::optional<NodePid>& viewed) {
  const auto wanted = configuration_.detailed ? std::vector<std::string>() : nodes;
  if (!pool_ || (wanted == configuration_.detailed_nodes && viewed == configuration_.viewed)) return;
  configuration_.detailed_nodes = wanted;
  configuration_.viewed = viewed;
  pool_->configure(configuration_, true);
}

std::size_t JobSession::number_of(const std::string& node) const {
  const auto* found = state().find(node);
  if (found == nullptr || !pool_) {
    throw Failure(fmt::format("{} is no running node of {}; see jobtop report", node, state().job.title()));
  }
  return static_cast<std::size_t>(found - state().nodes.data());
}

Route JobSession::route_to(const std::string& node) const {
  const auto number = number_of(node);
  return pool_ ? pool_->route_to(number) : target_.route;
}

std::shared_ptr<Replies> JobSession::new_request(Seconds timeout) {
  auto replies = std::make_shared<Replies>();
  replies->deadline = clock() + timeout;
  return requests_[++last_request_] = replies;
}

void JobSession::give_up_on(Replies& replies) {
  for (const auto node : std::exchange(replies.awaited, {})) {
    replies.problems.push_back(
        fmt::format("{}: no answer", node < state().nodes.size() ? state().nodes[node].name : "a node"));
  }
}

std::shared_ptr<const Replies> JobSession::request_stacks(bool all_threads) {
  auto replies = new_request(65);
  for (std::size_t node = 0; node < state().nodes.size(); ++node) {
    if (state().nodes[node].is_live()) replies->awaited.insert(node);
  }
  if (pool_) pool_->broadcast(StacksRequest{last_request_, all_threads});
  return replies;
}

std::shared_ptr<const Replies> JobSession::send_signal(const std::map<std::string, std::vector<ProcessId>>& processes,
                                                       const std::string& signal) {
  auto replies = new_request(10);
  for (const auto& entry : processes) {
    const auto node = *replies->awaited.insert(number_of(entry.first)).first;
    if (pool_) {
      pool_->send_to(node, [&](const std::string& name) {
        return SignalRequest{last_request_, name, entry.second, signal};
      });
    }
  }
  return replies;
}

std::shared_ptr<const Replies> JobSession::rebind(const std::map<std::string, std::vector<Binding>>& bindings) {
  auto replies = new_request(20);
  for (const auto& entry : bindings) {
    const auto node = *replies->awaited.insert(number_of(entry.first)).first;
    if (pool_) {
      pool_->send_to(node, [&](const std::string& name) { return RebindRequest{last_request_, name, entry.second}; });
    }
  }
  return replies;
}

}  // namespace jobtop
