// A job being watched live: its collectors, Slurm's view of it, its end, and requests to its nodes.
#pragma once

#include <map>
#include <set>

#include "viewer/session/tracker.hpp"
#include "viewer/transport/collector_pool.hpp"
#include "viewer/transport/target.hpp"

namespace jobtop {

// Filled in as nodes answer.
struct Replies {
  std::set<std::size_t> awaited;
  Seconds deadline = 0;
  std::vector<ProcessStacks> stacks;
  // Each starts with its node's name.
  std::vector<std::string> problems;
  std::map<std::string, std::vector<Binding>> previous_bindings;

  bool is_complete() const { return awaited.empty(); }
};

class JobSession {
 public:
  // With `may_abridge`, a job of more than settings.detail_nodes sends summaries.
  JobSession(EventLoop& loop, ResolvedTarget target, Settings settings, bool may_abridge = false);
  JobSession(const JobSession&) = delete;
  JobSession& operator=(const JobSession&) = delete;
  ~JobSession() = default;

  const JobState& state() const { return tracker_.state(); }
  const ResolvedTarget& target() const { return target_; }
  // Rises whenever state() has been judged anew.
  std::uint64_t version() const { return version_; }
  // Judges it now.
  void refresh();
  // Every node has answered or timed out.
  bool is_settled() const;
  // state() has its account.
  bool has_ended() const { return state().postmortem.has_value(); }
  // Waits until settled. Throws Failure if no node could be reached, or Interrupted.
  void settle();
  // Why no node reports and none ever has; empty otherwise.
  std::string total_failure() const;
  // Slurm has yet to say whether the job has just ended, which would explain such a failure better.
  bool is_in_doubt() const;

  // Called with each sample as it arrives.
  std::function<void(const Node&)> on_sample = [](const Node&) {};

  void set_interval(Seconds interval);
  void focus(const std::vector<std::string>& nodes, const std::optional<NodePid>& viewed);
  std::shared_ptr<const Replies> request_stacks(bool all_threads);
  std::shared_ptr<const Replies> send_signal(const std::map<std::string, std::vector<ProcessId>>& processes,
                                             const std::string& signal);
  std::shared_ptr<const Replies> rebind(const std::map<std::string, std::vector<Binding>>& bindings);
  Route route_to(const std::string& node) const;
  // The files that the job really writes, or until a node has said so, those that Slurm names. stderr's comes last.
  std::vector<std::string> log_paths() const;

 private:
  Seconds clock() const { return steady_now() - began_at_; }
  std::size_t number_of(const std::string& node) const;
  void start_pool();
  void receive(std::size_t node, Body&& body);
  void tick();
  void poll_slurm();
  void take_slurm_answer(const Captured& answer);
  void conclude();
  std::shared_ptr<Replies> new_request(Seconds timeout);
  void give_up_on(Replies& replies);

  EventLoop& loop_;
  ResolvedTarget target_;
  Settings settings_;
  bool may_abridge_;
  Seconds began_at_ = steady_now();
  Tracker tracker_;
  Configure configuration_;
  std::optional<CollectorPool> pool_;
  std::uint64_t version_ = 0;
  Seconds refreshed_at_ = 0;
  bool has_news_ = false;
  bool ticks_fast_ = false;

  std::optional<Query> slurm_query_;
  Seconds asked_slurm_at_ = 0;
  // Questions since the nodes' behaviour last suggested that the job's state has changed.
  int urgent_questions_ = 0;
  std::optional<Seconds> ended_at_;
  std::optional<Query> log_query_;

  std::map<std::uint32_t, std::shared_ptr<Replies>> requests_;
  std::uint32_t last_request_ = 0;
  Subscription timer_;
};

}  // namespace jobtop
