#include "common/diagnosis/account.hpp"

#include <fmt/core.h>

#include <csignal>

#include "common/base/strings.hpp"
#include "common/diagnosis/job_rules.hpp"

namespace jobtop {
namespace {

struct Death {
  const Node* node = nullptr;
  RankExit exit;
};

// Launchers end the survivors with these.
bool is_cleanup_signal(const RankExit& exit) {
  return !exit.with_oom_kill && (exit.signal == SIGTERM || exit.signal == SIGKILL || exit.signal == SIGPIPE);
}

// Deaths reach us over the network, so among those close in time the manner decides: a fault comes before a kill.
std::optional<Death> first_death(const JobState& state) {
  constexpr Seconds kSimultaneous = 0.5;
  std::vector<Death> deaths;
  for (const auto& node : state.nodes) {
    for (const auto& exit : node.exits) {
      const bool untold = !exit.signal && !exit.exit_code;
      if ((exit.is_abnormal() || untold) && (!exit.during_termination || exit.with_oom_kill))
        deaths.push_back({&node, exit});
    }
  }
  if (deaths.empty()) return std::nullopt;
  // A step that failed long ago, and that the script survived, did not end the job.
  const auto last =
      *std::max_element(deaths.begin(), deaths.end(), [](auto& a, auto& b) { return a.exit.time < b.exit.time; });
  std::erase_if(deaths, [&](const Death& death) { return death.exit.world != last.exit.world; });
  Seconds earliest = last.exit.time;
  for (const auto& death : deaths) earliest = std::min(earliest, death.exit.time);
  const auto order = [&](const RankExit& exit) {
    return std::tuple(!exit.with_oom_kill, exit.time > earliest + kSimultaneous, is_cleanup_signal(exit), !exit.signal,
                      exit.time);
  };
  return *std::min_element(deaths.begin(), deaths.end(),
                           [&](auto& a, auto& b) { return order(a.exit) < order(b.exit); });
}

std::optional<std::uint32_t> number_after(std::string_view line, std::string_view mark) {
  const auto at = line.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  line.remove_prefix(at + mark.size());
  return parse_number<std::uint32_t>(line.substr(0, line.find_first_not_of("0123456789")));
}

// What srun or mpirun wrote of the first rank that failed by itself.
std::optional<std::pair<std::string, RankExit>> death_in_log(const std::vector<std::string_view>& lines) {
  for (const auto line : lines) {
    RankExit exit;
    std::string node;
    if (const auto rank = number_after(line, "process rank "); rank && contains(line, "exited on signal")) {
      exit.rank = *rank;
      exit.signal = number_after(line, "exited on signal ");
      if (const auto at = line.find("on node "); at != std::string_view::npos)
        node = split(line.substr(at + 8), ' ').front();
    } else if (const auto task = number_after(line, ": task "); task && line.starts_with("srun: error: ")) {
      exit.rank = *task;
      node = split(line.substr(13), ':').front();
      exit.exit_code = number_after(line, "Exited with exit code ");
      exit.with_oom_kill = contains(line, "Out Of Memory");
      for (const auto& [words, signal] : {std::pair("Segmentation fault", SIGSEGV),
                                          {"Aborted", SIGABRT},
                                          {"Bus error", SIGBUS},
                                          {"Floating point", SIGFPE},
                                          {"Illegal instruction", SIGILL}}) {
        if (contains(line, words)) exit.signal = signal;
      }
    }
    if (exit.is_abnormal() && exit.rank <= IdSet::kMaxId) return std::pair(node, exit);
  }
  return std::nullopt;
}

std::vector<std::string> telling_lines(const std::vector<std::string_view>& lines) {
  constexpr std::size_t kMostLines = 8;
  std::vector<std::string> telling;
  for (const auto line : lines) {
    const auto text = lower_case(line);
    const auto says = [&](std::initializer_list<std::string_view> marks) {
      return std::any_of(marks.begin(), marks.end(), [&](auto mark) { return contains(text, mark); });
    };
    // These follow from any death.
    if (says({"pmix", "job step aborted", "force terminated", ": killed", ": terminated", "end of error message",
              "mpi/"}))
      continue;
    if (says({"error", "signal", "oom", "out of memory", "abort", "fatal", "cancelled", "exception", "not found",
              "jobtop:"})) {
      telling.emplace_back(trim(line).substr(0, 300));
    }
  }
  if (telling.size() > kMostLines) telling.erase(telling.begin() + kMostLines / 2, telling.end() - kMostLines / 2);
  if (!telling.empty()) return telling;
  for (auto index = excess(lines.size(), 3); index < lines.size(); ++index)
    telling.emplace_back(trim(lines[index]).substr(0, 300));
  return telling;
}

void blame_rank(const Node* node, const RankExit& exit, Account& account) {
  account.rank = exit.rank;
  account.cause = exit.with_oom_kill ? "out-of-memory"
                  : exit.signal      ? "signal"
                  : exit.exit_code   ? "exit-code"
                                     : "unknown";
  account.summary = fmt::format("rank {} ({}{}) {}", exit.rank, exit.name.empty() ? "" : exit.name + ", ", account.node,
                                exit.is_abnormal() ? describe_fate(exit) : "went first");
  if (const auto peak = node != nullptr && exit.with_oom_kill ? node->peak : std::nullopt) {
    account.summary += fmt::format(", last seen at {} of {}", spoken_bytes(peak->limit.used_bytes),
                                   spoken_bytes(peak->limit.limit_bytes));
    if (const auto grower = peak->growing_rank) {
      account.summary +=
          fmt::format(", after {} {}/s", grower == exit.rank ? "growing" : fmt::format("rank {} grew", *grower),
                      spoken_bytes(double{peak->growth_bytes_per_second}));
    }
  }
  account.summary += '.';
  if (exit.rss_bytes) account.known.push_back(fmt::format("Its last RES was {}.", spoken_bytes(*exit.rss_bytes)));
}

// Returns whether a rank is to blame.
bool account_for_ranks(const JobState& state, const Ending& ending, const std::vector<std::string_view>& lines,
                       Account& account) {
  auto seen = first_death(state);
  const auto logged = death_in_log(lines);
  if (seen && !seen->exit.is_abnormal() && logged) {
    // The kernel told us who and when, but not how; the launcher knows that.
    seen.reset();
  }
  if (seen) {
    const auto& exit = seen->exit;
    account.node = seen->node->name;

    account.known.push_back(fmt::format("jobtop saw rank {} (PID {}) end {} into the {}{}.", exit.rank,
                                        exit.process.pid, clock_time(exit.time - ending.started_at.value_or(0)),
                                        ending.started_at ? "run" : "watch",
                                        exit.signal ? ", by " + signal_name(*exit.signal) : ""));
    if (exit.with_oom_kill)
      account.inferred.emplace_back("That it was for memory: the node's count of OOM kills rose as it went.");
    if (!exit.signal && !exit.exit_code)
      account.inferred.emplace_back("How it ended is not known: before Linux 6.15 only its parent is told.");
    blame_rank(seen->node, exit, account);
    for (const auto& node : state.nodes) {
      for (const auto& other : node.exits) {
        if (other.world == exit.world && other.rank != exit.rank && other.exit_code != 0)
          account.casualties.insert(other.rank);
      }
    }
    if (!account.casualties.empty())
      account.inferred.push_back(fmt::format("The end of {} followed from it.", describe_ranks(account.casualties)));
  } else if (logged) {
    account.node = logged->first;
    account.inferred.emplace_back("The rank is the first whose failure the launcher wrote in the log.");
    blame_rank(state.find(account.node), logged->second, account);
  }
  return seen || logged;
}

}  // namespace

Account give_account(const JobState& state, const Ending& ending) {
  const auto& job = state.job;
  const auto log = ending.log.value_or("");
  const auto lines = words(log, "\r\n");
  Account account{.cause = "unknown", .log_path = ending.log_path, .log_lines = telling_lines(lines)};
  const auto status = ending.wait_status.value_or(0);
  const auto script_end = (status & 0x7F) != 0 ? "was killed by " + signal_name(status & 0x7F)
                                               : fmt::format("exited with status {}", status >> 8);
  if (!job.id.empty() && job.state != "UNKNOWN") {
    account.known.push_back(
        fmt::format("Slurm says {}{}.", job.state, job.elapsed ? " after " + clock_time(*job.elapsed) : ""));
  }
  const auto conclude = [&](const char* cause, std::string summary) {
    account.cause = cause;
    account.summary = std::move(summary);
    return account;
  };
  const auto is = [&](std::string_view state_name, std::string_view log_mark) {
    return job.state == state_name || (is_one_of(job.state, {"UNKNOWN", "COMPLETING"}) && contains(log, log_mark));
  };
  const auto outside_cause =
      is("TIMEOUT", "DUE TO TIME LIMIT") || job.state == "DEADLINE"
          ? std::pair("time-limit", fmt::format("it reached its time limit{}, and Slurm ended it.",
                                                job.time_limit ? " of " + clock_time(*job.time_limit) : ""))
      : is("NODE_FAIL", "DUE TO NODE FAILURE")
          ? std::pair("node-failure", std::string("a node failed, and Slurm ended the job."))
      : is("PREEMPTED", "DUE TO PREEMPTION")
          ? std::pair("preempted", std::string("Slurm preempted it for another job."))
      : is("CANCELLED", "*** JOB ") ? std::pair("cancelled", std::string("it was cancelled (scancel)."))
                                    : std::pair("", std::string());
  if (!outside_cause.second.empty()) {
    for (const auto& node : state.nodes) {
      if (job.state == "NODE_FAIL" && account.node.empty() && node.report && node.status != NodeStatus::kOk &&
          node.status != NodeStatus::kEnded) {
        account.node = node.name;
        account.inferred.push_back(fmt::format("It was {}, which had stopped reporting.", node.name));
      }
    }
    // A job that hangs after a death runs into its limit, or is cancelled.
    if (const auto death = first_death(state);
        death && death->exit.is_abnormal() && !is_cleanup_signal(death->exit) && state.time - death->exit.time > 5) {
      account.known.push_back(fmt::format("Before that, rank {} on {} {}.", death->exit.rank, death->node->name,
                                          describe_fate(death->exit)));
    }
    return conclude(outside_cause.first, outside_cause.second);
  }
  if (ending.log_folder_is_missing && job.state == "FAILED" && job.elapsed.value_or(0) < 10) {
    account.known.push_back(fmt::format("The folder of {} does not exist.", ending.log_path));
    return conclude(
        "no-output",
        "it could not open its output file, because the directory does not exist; create it and submit again.");
  }

  const bool failed = job.state != "COMPLETED" && job.state != "ENDED";
  const auto death = first_death(state);
  if ((failed || (death && death->exit.is_abnormal()) || death_in_log(lines)) &&
      account_for_ranks(state, ending, lines, account)) {
    if (job.state == "COMPLETED") account.known.emplace_back("The batch script went on, and exited with status 0.");
    if (job.state == "OUT_OF_MEMORY") account.cause = "out-of-memory";
    return account;
  }
  if (job.state == "OUT_OF_MEMORY" || contains(log, "oom-kill event") || contains(log, "oom_kill event")) {
    return conclude("out-of-memory", "the kernel killed a process of it for memory; ask for more with --mem.");
  }
  if (job.state == "COMPLETED") return conclude("completed", "it completed.");
  if (status != 0)
    return conclude((status & 0x7F) != 0 ? "signal" : "exit-code", fmt::format("its batch script {}.", script_end));
  return conclude("unknown", job.id.empty() ? "it has ended." : "it has ended, and Slurm no longer says how.");
}

}  // namespace jobtop
