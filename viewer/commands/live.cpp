// The live screen.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "viewer/commands/commands.hpp"
#include "viewer/commands/debugging.hpp"
#include "viewer/commands/display.hpp"
#include "viewer/commands/log_feed.hpp"
#include "viewer/report/text_report.hpp"
#include "viewer/session/rebinding.hpp"
#include "viewer/session/recording.hpp"

namespace jobtop {
namespace {

class LiveScreen {
 public:
  LiveScreen(EventLoop& loop, const Options& options, Watch& watch)
      : loop_(loop),
        options_(options),
        watch_(watch),
        display_(loop, options.settings),
        screen_(display_.screen()),
        log_(loop, watch, screen_.scene().log, options.settings.orphan_seconds) {}
  void run() {
    display_.run([this] { return update(); }, [this](const Request& request) { serve(request); });
  }

 private:
  bool update();
  bool collect_answers();
  void serve(const Request& request);
  void debug(const Request& request);
  void open_shell(const std::string& node);
  void attach_to_step(const Request& request);
  void rebind(const Request& request);
  void save();

  EventLoop& loop_;
  const Options& options_;
  Watch& watch_;
  Display display_;
  Screen& screen_;
  LogFeed log_;
  Backlog backlog_;
  std::uint64_t shown_version_ = 0;
  bool was_paused_ = false;
  Seconds recorded_at_ = -kForever;
  std::vector<ProcessStacks> unrecorded_stacks_;
  std::shared_ptr<const Replies> stacks_;
  std::shared_ptr<const Replies> signals_;
  // Set while the nodes that findings name are being asked for detail.
  std::optional<Seconds> planning_until_;
  RebindPlan plan_;
  std::optional<Rebinding> rebinding_;
};

bool LiveScreen::collect_answers() {
  constexpr std::size_t kMostStackSamples = 5;
  if (stacks_ && stacks_->is_complete()) {
    auto samples = screen_.scene().stack_samples;
    if (samples.size() >= kMostStackSamples) samples.erase(samples.begin());
    add_absent_nodes(watch_.state(), samples.emplace_back(std::exchange(stacks_, nullptr)->stacks));
    unrecorded_stacks_ = samples.back();
    screen_.show_stacks(std::move(samples));
  } else if (signals_ && signals_->is_complete()) {
    screen_.say(signals_->problems.empty() ? "the signal was sent" : join(signals_->problems, "; "));
    signals_.reset();
  } else if (planning_until_ && watch_.state().time >= *planning_until_) {
    planning_until_.reset();
    plan_ = plan_job_rebind(watch_.state());
    plan_.moves.empty()
        ? screen_.tell("Rebind", plan_.lines)
        : screen_.ask("Rebind these in the running job? (u undoes it)", plan_.lines, {.verb = Verb::kRebind});
  } else if (auto outcome = rebinding_ ? rebinding_->outcome() : std::nullopt) {
    rebinding_.reset();
    screen_.tell("Rebind", std::move(*outcome));
  } else {
    return false;
  }
  return true;
}

bool LiveScreen::update() {
  const auto& state = watch_.state();
  bool changed = collect_answers();
  if (screen_.scene().view == View::kLog) changed = log_.tend() || changed;
  auto wanted = screen_.nodes_in_view();
  for (const auto& finding : planning_until_ || rebinding_ ? state.findings : std::vector<Finding>()) {
    if (rebinding_helps(finding.kind)) wanted.insert(wanted.end(), finding.nodes.begin(), finding.nodes.end());
  }
  for (const auto& entry : rebinding_ ? plan_.moves : decltype(plan_.moves)()) wanted.push_back(entry.first);
  watch_.focus(wanted, screen_.process_in_view());
  const bool resumed = std::exchange(was_paused_, screen_.scene().paused) && !screen_.scene().paused;
  if (std::exchange(shown_version_, watch_.version()) == watch_.version() && !resumed) return changed;

  if (const auto failure = watch_.total_failure(); !failure.empty() && !watch_.is_in_doubt()) throw Failure(failure);
  screen_.show(state);
  // Saving a moment of a very large job takes too long to do every time.
  const auto period = std::max(state.interval * 0.95, static_cast<double>(state.nodes.size()) / 300);
  if (state.time > recorded_at_ &&
      (state.time - recorded_at_ >= period || !unrecorded_stacks_.empty() || state.account)) {
    recorded_at_ = state.time;
    backlog_.add(state, std::exchange(unrecorded_stacks_, {}));
  }
  return true;
}

void LiveScreen::debug(const Request& request) {
  std::vector<Debuggee> debuggees;
  for (const auto& process : request.processes) debuggees.push_back(find_debuggee(watch_, process.node, process.id));
  if (const auto warning = memory_warning(watch_.state(), debuggees, options_.settings, true);
      !warning.empty() && !request.confirmed) {
    return screen_.ask("Attach gdb anyway?", {warning + ".", "Stacks (b) need far less."}, request);
  }
  display_.lend([&] {
    if (debuggees.size() > 1) return debug_in_panes(loop_, options_, watch_.subject(), debuggees);
    const auto& debuggee = debuggees.front();
    print(loop_, printable(fmt::format("jobtop: gdb on {} on {}. It stands still until you continue or quit.",
                                       debuggee.who, debuggee.node)) +
                     "\n");
    if (const int status =
            converse(loop_, debuggee.route, debuggee.node, debugger_start(options_, debuggee, RelayMode::kTerminal));
        status != 0) {
      screen_.say(fmt::format("the debugger ended with status {}", status));
    }
  });
}

void LiveScreen::open_shell(const std::string& node_name) {
  const auto* node = watch_.state().find(node_name);
  if (node == nullptr || !node->is_live()) throw Failure("that node does not report now; try again when it does");
  const auto& processes = node->report->state.processes;
  const RelayStart start{
      .mode = RelayMode::kTerminal,
      .directory = processes.empty() ? environment_value("HOME") : processes.back().program->directory,
      .orphan_seconds = options_.settings.orphan_seconds};
  display_.lend([&] {
    print(loop_, fmt::format("jobtop: a shell on {}; exit returns to the screen.\n", printable(node_name)));
    converse(loop_, watch_.route_to(node_name), node_name, start);
  });
}

void LiveScreen::attach_to_step(const Request& request) {
  const auto& job = watch_.subject().job;
  const auto* node = screen_.scene().current_node();
  if (!job || node == nullptr || !parse_number<Rank>(request.text)) {
    throw Failure("sattach reaches only steps that srun started; the batch script's output is in the log (6)");
  }
  log_.attach_to_step(watch_.subject().route.component_of(node->name).raw_id, request.text);
  screen_.press('6');
}

void LiveScreen::rebind(const Request& request) {
  const auto& state = watch_.state();
  if (rebinding_) return screen_.say("the last rebind is still being measured");
  if (request.verb == Verb::kUndoRebind) {
    const auto saved = saved_bindings(state);
    if (saved.empty()) return screen_.say("nothing has been rebound");
    if (!request.confirmed) {
      return screen_.ask("Undo the rebind?", {"The processes get back the masks that they had before."}, request);
    }
    rebinding_ = Rebinding::undo(watch_, saved);
  } else if (request.confirmed) {
    rebinding_ = Rebinding::apply(watch_, plan_);
  } else {
    const bool abridged = std::any_of(state.nodes.begin(), state.nodes.end(),
                                      [](const Node& node) { return node.report && !node.report->detailed; });
    planning_until_ = state.time + (abridged ? 2 * state.interval + 1 : 0);
    if (!abridged) return;
  }
  screen_.say("measuring…");
}

void LiveScreen::save() {
  const auto& job = watch_.state().job;
  const auto stem = job.id.empty() ? "jobtop" : "job-" + job.id;
  auto path = stem + ".jobtop";
  for (int number = 2; file_exists(path); ++number) path = fmt::format("{}-{}.jobtop", stem, number);
  watch_.refresh();
  if (watch_.state().time > recorded_at_) backlog_.add(watch_.state(), std::exchange(unrecorded_stacks_, {}));
  recorded_at_ = watch_.state().time;
  RecordingWriter writer(path, false);
  backlog_.save(writer);
  screen_.say(fmt::format("saved; replay it with jobtop --replay {}", path));
}

void LiveScreen::serve(const Request& request) {
  switch (request.verb) {
    case Verb::kDebug:
      return debug(request);
    case Verb::kShell:
      return open_shell(request.text);
    case Verb::kAttach:
      return attach_to_step(request);
    case Verb::kRebind:
    case Verb::kUndoRebind:
      return rebind(request);
    case Verb::kSave:
      return save();
    case Verb::kOtherLog:
      return log_.switch_stream();
    case Verb::kStacks:
      screen_.scene().awaiting_stacks = true;
      stacks_ = watch_.request_stacks(screen_.scene().choices.threads);
      return;
    case Verb::kSignal: {
      std::map<std::string, std::vector<ProcessId>> by_node;
      for (const auto& process : request.processes) by_node[process.node].push_back(process.id);
      signals_ = watch_.send_signal(by_node, request.text);
      return;
    }
    default:
      return screen_.say("that key is for replaying a recording");
  }
}

}  // namespace

int run_screen(EventLoop& loop, const Options& options) {
  auto subject = locate(loop, options);
  if (subject.info.state == "SUSPENDED") require_running(subject);
  const bool had_ended = !subject.info.is_alive();
  Watch watch(loop, std::move(subject), options.settings, true);
  if (had_ended) {
    loop.run_until([&] { return watch.has_ended(); });
  } else {
    LiveScreen(loop, options, watch).run();
  }
  // It outlasts the screen.
  print(loop, printable_lines(account_lines(watch.state())));
  return 0;
}

}  // namespace jobtop
