// Grid Engine. Its queue, a job's details, a queue's limits and its accounts each have a command of their own.
#include <filesystem>
#include <set>

#include "common/base/strings.hpp"
#include "viewer/scheduler/command_scheduler.hpp"
#include "viewer/scheduler/grid_engine_jobs.hpp"
#include "viewer/scheduler/job_records.hpp"
#include "viewer/transport/job_owner.hpp"

namespace jobtop {
namespace {

class GridEngine : public CommandScheduler {
 public:
  explicit GridEngine(EventLoop& loop)
      : CommandScheduler(loop, {SchedulerKind::kGridEngine, "qstat", {"qstat", "-help"}, true}) {}
  std::vector<const char*> site_variables() const override { return {"SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT"}; }

 private:
  std::string enclosing_id() const override {
    const auto task = environment_value("SGE_TASK_ID");
    return task.empty() ? "" : environment_value("JOB_ID") + (parse_number<std::uint32_t>(task) ? "." + task : "");
  }
  void query(Subscription& held, const JobSelection& selection, const ListHandler& then) override;
  void look_up(Subscription& held, const std::vector<std::string>& ids, const ListHandler& then) override;

  // Asks for the details that are not known yet. `then` gets why there is no answer.
  void describe(Subscription& held, const std::set<std::uint64_t>& numbers,
                const std::function<void(const std::string&)>& then);
  void list_queue(Subscription& held, const std::string& users, const std::vector<std::string>& ids,
                  const ListHandler& then);
  void add_limits(Subscription& held, JobList list, const ListHandler& then);
  void add_accounts(Subscription& held, JobList list, std::set<std::uint64_t> numbers, const ListHandler& then);

  std::map<std::uint64_t, Xml> details_;
  std::map<std::string, QueueLimits> queues_{{"", {}}};
};

bool is_asked_for(const ScheduledJob& job, const std::vector<std::string>& ids) {
  return ids.empty() || std::any_of(ids.begin(), ids.end(), [&, number = number_of(job)](auto& text) {
           const auto id = parse_job_id(text).value_or(JobId());
           return id.number == number && (!id.task || tasks_in(job.info.id).contains(*id.task));
         });
}

void GridEngine::describe(Subscription& held, const std::set<std::uint64_t>& numbers,
                          const std::function<void(const std::string&)>& then) {
  // They share one argument.
  constexpr std::size_t kMostAtOnce = 2000;
  std::vector<std::string> unknown;
  for (const auto number : numbers) {
    if (!details_.contains(number) && unknown.size() < kMostAtOnce) unknown.push_back(std::to_string(number));
  }
  if (unknown.empty()) return void(held = loop().after(0, [then] { then(""); }));
  run(held, {"qstat", "-xml", "-j", join(unknown, ",")}, [this, then](const Captured& answer) {
    const auto tree = parse_xml(answer.output);
    for (const auto& [tag, element] : child_of(tree, "detailed_job_info.djob_info")) {
      auto& kept = details_[parse_number<std::uint64_t>(text_of(element, "JB_job_number")).value_or(0)] = element;
      kept.erase("JB_env_list");
    }
    then(contains(answer.output, "<detailed_job_info") || contains(answer.output, "<unknown_jobs")
             ? ""
             : trouble_of("qstat", answer));
  });
}

void GridEngine::add_limits(Subscription& held, JobList list, const ListHandler& then) {
  for (const auto& job : list.jobs) {
    const auto queue = std::any_cast<GridEngineJob>(job.details).queue;
    if (queues_.contains(queue)) continue;
    return run(held, {"qconf", "-sq", queue}, [this, &held, list, queue, then](const Captured& answer) {
      queues_[queue] = parse_queue_limits(answer.output);
      add_limits(held, list, then);
    });
  }
  for (auto& job : list.jobs) apply_limits(job, queues_[std::any_cast<GridEngineJob>(job.details).queue]);
  then(std::move(list));
}

void GridEngine::list_queue(Subscription& held, const std::string& users, const std::vector<std::string>& ids,
                            const ListHandler& then) {
  run(held, {"qstat", "-g", "t", "-r", "-xml", "-u", users}, [this, &held, ids, then](const Captured& answer) {
    if (answer.status != 0 || !contains(answer.output, "</job_info>")) return then({trouble_of("qstat", answer)});
    auto jobs = parse_grid_engine_jobs(answer.output);
    std::erase_if(jobs, [&](const ScheduledJob& job) { return !is_asked_for(job, ids); });
    std::set<std::uint64_t> numbers;
    for (const auto& job : jobs) numbers.insert(number_of(job));
    if (ids.empty()) std::erase_if(details_, [&](auto& entry) { return !numbers.contains(entry.first); });
    describe(held, numbers, [this, &held, jobs, then](const std::string& /*trouble*/) {
      JobList list{"", jobs};
      for (auto& job : list.jobs) {
        const auto details = details_.find(number_of(job));
        if (details == details_.end()) continue;
        job.log_paths = grid_engine_log_paths(job, details->second);
        explain_waiting(job.info, details->second);
        std::any_cast<GridEngineJob&>(job.details).peak = running_peak(job, details->second);
      }
      add_limits(held, std::move(list), then);
    });
  });
}

// The queue can be asked only by owner, and everybody's is long.
void GridEngine::query(Subscription& held, const JobSelection& selection, const ListHandler& then) {
  if (selection.ids.empty()) return list_queue(held, selection.user ? user_name(*selection.user) : "*", {}, then);
  std::set<std::uint64_t> numbers;
  for (const auto& id : selection.ids) numbers.insert(parse_job_id(id).value_or(JobId()).number);
  describe(held, numbers, [this, &held, numbers, ids = selection.ids, then](const std::string& trouble) {
    std::set<std::string> owners;
    for (const auto number : numbers) {
      if (details_.contains(number)) owners.insert(text_of(details_[number], "JB_owner"));
    }
    if (owners.empty() || !trouble.empty()) return then({trouble});
    list_queue(held, join({owners.begin(), owners.end()}, ","), ids, then);
  });
}

void GridEngine::add_accounts(Subscription& held, JobList list, std::set<std::uint64_t> numbers,
                              const ListHandler& then) {
  if (numbers.empty()) return add_limits(held, std::move(list), then);
  const auto number = numbers.extract(numbers.begin()).value();
  run(held, {"qacct", "-j", std::to_string(number)}, [this, &held, list, numbers, then](const Captured& answer) {
    std::set<std::string> listed;
    for (const auto& job : list.jobs) listed.insert(job.info.id);
    auto ended = parse_grid_engine_accounts(answer.output);
    std::erase_if(ended, [&](const ScheduledJob& job) { return listed.contains(job.info.id); });
    // The accounts do not have its folder, so the likely ones are tried.
    Xml here;
    here.put("JB_cwd", std::filesystem::current_path().string());
    std::vector<std::string> likely;
    for (const auto& job : ended) {
      for (const auto& folder : {here, Xml()}) {
        std::ranges::copy(grid_engine_log_paths(job, folder), std::back_inserter(likely));
      }
    }
    auto longer = list;
    if (!answer.status) {
      longer.trouble = "Grid Engine's accounts do not answer in time; try qacct -j, which reads them all";
    }
    // One that is too slow for a job would be so for the next.
    const auto left = answer.status ? numbers : std::set<std::uint64_t>();
    find_files(held, ended.empty() ? ScheduledJob() : ended.back(), likely,
               [this, &held, longer, ended, here, left, then](auto& found) {
                 auto whole = longer;
                 for (auto job : ended) {
                   const auto paths = grid_engine_log_paths(job, here);
                   job.log_paths = found.contains(paths.front()) ? paths : grid_engine_log_paths(job, {});
                   std::erase_if(job.log_paths, [&](auto& path) { return !found.contains(path); });
                   whole.jobs.push_back(std::move(job));
                 }
                 add_accounts(held, std::move(whole), left, then);
               });
  });
}

void GridEngine::look_up(Subscription& held, const std::vector<std::string>& ids, const ListHandler& then) {
  for (const auto& id : ids) details_.erase(parse_job_id(id).value_or(JobId()).number);
  query(held, {ids}, [this, &held, ids, then](JobList list) {
    // qacct reads the site's whole history, so it is spared for a job that the queue has.
    std::set<std::uint64_t> numbers;
    for (const auto& text : ids) {
      const auto id = parse_job_id(text).value_or(JobId());
      const bool is_queued = std::any_of(list.jobs.begin(), list.jobs.end(), [&](auto& job) {
        return id.task ? is_asked_for(job, {text}) : job.info.id == text;
      });
      if (!is_queued && list.trouble.empty()) numbers.insert(id.number);
    }
    add_accounts(held, std::move(list), numbers, [ids, then](JobList whole) {
      std::erase_if(whole.jobs, [&](const ScheduledJob& job) { return !is_asked_for(job, ids); });
      then(std::move(whole));
    });
  });
}

}  // namespace

std::shared_ptr<Scheduler> make_grid_engine(EventLoop& loop) { return std::make_shared<GridEngine>(loop); }

}  // namespace jobtop
