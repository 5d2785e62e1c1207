#include <fmt/format.h>

#include <algorithm>

#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "viewer/screens/screen.hpp"

namespace jobtop {
namespace {

// "1:30", "0:01:30", "90".
std::optional<Seconds> parse_clock(std::string_view text) {
  Seconds total = 0;
  for (const auto part : split(text, ':')) {
    const auto number = parse_number<std::uint32_t>(part);
    if (!number) return std::nullopt;
    total = total * 60 + *number;
  }
  return total;
}

}  // namespace

std::optional<Request> Screen::press(Key key) {
  message_.clear();
  if (prompt_) return type(key);
  if (!dialog_) {
    const auto verb = verb_of(key);
    return verb ? perform(*verb) : std::nullopt;
  }
  const auto outcome = dialog_->press(key);
  if (outcome == Dialog::Outcome::kOpen) return std::nullopt;
  const auto closed = std::move(*dialog_);
  dialog_.reset();
  return outcome == Dialog::Outcome::kAccepted ? answer(closed) : std::nullopt;
}

std::optional<Request> Screen::type(Key key) {
  auto prompt = prompt_.value_or(Prompt());
  const bool closes = key == key::kEnter || key == key::kEscape;
  if (key == key::kEscape) {
    prompt.text.clear();
  } else if (key == key::kBackspace) {
    auto glyphs = printable_code_points(prompt.text);
    prompt.text.clear();
    for (const auto glyph : glyphs.substr(0, excess(glyphs.size(), 1))) append_utf8(prompt.text, glyph);
  } else if (key >= ' ' && key < key::kUp && prompt.text.size() < 200) {
    append_utf8(prompt.text, key);
  }
  prompt_ = closes ? std::nullopt : std::optional(prompt);
  if (prompt.verb == Verb::kFilter) {
    scene_.choices.filter = prompt.text;
    rebuild_rows();
  } else if (prompt.verb == Verb::kSearch) {
    scene_.search = prompt.text;
    find_next(verb_of(key) != Verb::kSearch || key < key::kUp);
  } else if (closes && !prompt.text.empty()) {
    return go_to(trim(prompt.text));
  }
  return std::nullopt;
}

std::optional<Request> Screen::go_to(std::string_view text) {
  if (const auto time = text.starts_with('@') ? parse_clock(text.substr(1)) : std::nullopt; time && scene_.replay_end) {
    return Request{.verb = Verb::kGoTo, .time = *time};
  }
  const auto rank = parse_number<Rank>(text);
  const auto& nodes = scene_.state.nodes;
  const auto found = std::find_if(nodes.begin(), nodes.end(), [&](const Node& node) {
    if (!rank || !node.report) return lower_case(node.name) == lower_case(text);
    const auto& groups = node.report->summary.groups;
    return std::any_of(groups.begin(), groups.end(),
                       [&](const RankGroup& group) { return group.ranks.contains(*rank); });
  });
  if (found == nodes.end()) {
    message_ = fmt::format("there is no {} {}", rank ? "rank" : "node", text);
    return std::nullopt;
  }
  scene_.choices.filter.clear();
  scene_.choices.only.clear();
  switch_node(static_cast<std::size_t>(found - nodes.begin()));
  // Its row may come only with the node's next, detailed sample.
  wanted_rank_ = rank;
  rebuild_rows();
  return std::nullopt;
}

void Screen::open_menu(Verb verb) {
  pending_ = {.verb = verb};
  Dialog menu{.title = verb == Verb::kColumns ? "Columns" : "Sort by"};
  const auto& shown = scene_.choices.columns;
  for (const auto& column : all_columns()) {
    if (column.name == scene_.choices.sort && verb == Verb::kSortMenu) menu.cursor = menu.choices.size();
    menu.choices.push_back(fmt::format("{:<9}{}", column.title, column.meaning));
    if (verb == Verb::kColumns) menu.ticks.push_back(std::find(shown.begin(), shown.end(), column.name) != shown.end());
  }
  dialog_ = std::move(menu);
}

std::optional<Request> Screen::answer(const Dialog& dialog) {
  if (dialog.asks) {
    pending_.confirmed = true;
    return pending_;
  }
  if (pending_.verb == Verb::kSortMenu) {
    sort_by(all_columns()[dialog.cursor].name);
  } else if (pending_.verb == Verb::kSignal) {
    pending_.text = words(dialog.choices[dialog.cursor]).front();
    std::vector<std::string> lines;
    for (const auto& target : pending_.processes) {
      const auto* node = scene_.state.find(target.node);
      const auto* process = node != nullptr && node->report ? node->report->state.find(target.id.pid) : nullptr;
      lines.push_back(fmt::format(
          "{} on {}", process != nullptr ? describe(*process) : fmt::format("PID {}", target.id.pid), target.node));
    }
    if (!is_one_of(pending_.text, {"CONT", "STOP"})) lines.emplace_back("If a rank ends, the whole job usually does.");
    ask(fmt::format("Send SIG{}?", pending_.text), std::move(lines), pending_);
  } else if (std::find(dialog.ticks.begin(), dialog.ticks.end(), true) != dialog.ticks.end()) {
    scene_.choices.columns.clear();
    for (std::size_t index = 0; index < dialog.ticks.size(); ++index) {
      if (dialog.ticks[index]) scene_.choices.columns.emplace_back(all_columns()[index].name);
    }
    return pending_;
  }
  return std::nullopt;
}

std::optional<Request> Screen::act_on_job(Verb verb) {
  if (verb == Verb::kStacks) switch_view(View::kStacks);
  if (scene_.replay_end || scene_.state.account) {
    if (verb != Verb::kStacks) {
      message_ = scene_.replay_end ? "this is a recording; that key needs a running job" : "the job has ended";
    }
    return std::nullopt;
  }
  Request request{.verb = verb, .processes = targets()};
  if (verb == Verb::kShell && scene_.current_node() != nullptr) request.text = scene_.current_node()->name;
  if (verb == Verb::kAttach && scene_.selected() != nullptr) request.text = scene_.selected()->process->step;
  if ((verb == Verb::kDebug || verb == Verb::kSignal) && request.processes.empty()) {
    message_ = "no process is selected";
    return std::nullopt;
  }
  if (verb != Verb::kSignal) return request;
  pending_ = std::move(request);
  dialog_ = Dialog{
      .title = "Signal",
      .choices = {"TERM  ask it to end", "KILL  end it now", "INT   as Ctrl-C", "HUP   as a closed terminal",
                  "QUIT  end it, with a core file", "ABRT  the same, as abort()", "USR1  the program's own meaning",
                  "USR2  the program's own meaning", "STOP  freeze it", "CONT  let it run again"}};
  return std::nullopt;
}

std::optional<Request> Screen::perform(Verb verb) {
  auto& choices = scene_.choices;
  const auto page = static_cast<std::ptrdiff_t>(list_height_) + 1;
  const auto toggle = [&](bool& setting) {
    setting = !setting;
    rebuild_rows();
  };
  switch (verb) {
    case Verb::kJobView:
    case Verb::kNodeView:
    case Verb::kPlacementView:
    case Verb::kProcessView:
    case Verb::kFindingsView:
    case Verb::kLogView:
      switch_view(static_cast<View>(verb));
      break;
    case Verb::kNextView:
      switch_view(scene_.view >= View::kLog ? View::kJob : static_cast<View>(static_cast<int>(scene_.view) + 1));
      break;
    case Verb::kHelp:
      scene_.view == View::kHelp ? go_back() : switch_view(View::kHelp);
      break;
    case Verb::kOpen:
      if (scene_.view == View::kStacks) return act_on_job(Verb::kDebug);
      open_selected();
      break;
    case Verb::kBack:
      go_back();
      break;
    case Verb::kUp:
    case Verb::kDown:
      move(verb == Verb::kUp ? -1 : 1);
      break;
    case Verb::kPageUp:
    case Verb::kPageDown:
      move(verb == Verb::kPageUp ? -page : page);
      break;
    case Verb::kHome:
    case Verb::kEnd:
      move(verb == Verb::kHome ? -(1 << 29) : 1 << 29);
      break;
    case Verb::kLeft:
    case Verb::kRight:
      if (scene_.replay_end) return Request{.verb = verb};
      scene_.shift = std::clamp(scene_.shift + (verb == Verb::kLeft ? -8 : 8), 0, 2000);
      break;
    case Verb::kPreviousNode:
    case Verb::kNextNode:
      if (const auto count = scene_.state.nodes.size(); count > 0) {
        switch_node((scene_.node + (verb == Verb::kNextNode ? 1 : count - 1)) % count);
      }
      break;
    case Verb::kGoTo:
    case Verb::kSearch:
    case Verb::kFilter:
      prompt_ = Prompt{verb, verb == Verb::kFilter ? choices.filter : ""};
      log_match_ = scene_.log.lines.size();
      break;
    case Verb::kSearchAgain:
      find_next(false);
      break;
    case Verb::kTree:
      toggle(choices.tree);
      break;
    case Verb::kThreads:
      toggle(choices.threads);
      if (scene_.view == View::kStacks) return act_on_job(Verb::kStacks);
      break;
    case Verb::kFold:
      if (scene_.view == View::kStacks) {
        scene_.fold_frames = !scene_.fold_frames;
        show_stacks(scene_.stack_samples);
      } else {
        choices.fold = !choices.fold.value_or(
            std::any_of(scene_.rows.begin(), scene_.rows.end(), [](auto& row) { return !row.folded.empty(); }));
        rebuild_rows();
      }
      break;
    case Verb::kSortMenu:
    case Verb::kColumns:
      open_menu(verb);
      break;
    case Verb::kSortByCpu:
    case Verb::kSortByWait:
    case Verb::kSortByMemory:
    case Verb::kSortByTime:
    case Verb::kSortByPid:
      choices.sort.clear();
      sort_by(std::array{"cpu", "wait", "res", "time", "pid"}.at(static_cast<std::size_t>(verb) -
                                                                 static_cast<std::size_t>(Verb::kSortByCpu)));
      break;
    case Verb::kInvertSort:
      if (choices.sort.empty()) sort_by("rank");
      toggle(choices.descending);
      break;
    case Verb::kTag:
      if (const auto* row = scene_.selected(); row != nullptr && scene_.tagged.erase(row->ref()) == 0) {
        scene_.tagged.insert(row->ref());
      }
      if (scene_.view <= View::kPlacement) move(1);
      break;
    case Verb::kUntag:
      scene_.tagged.clear();
      break;
    case Verb::kFollow:
      scene_.following = !scene_.following;
      select(scene_.cursor);
      if (scene_.view != View::kLog) {
        message_ = scene_.following ? "following: the selected process stays in the middle" : "not following";
      }
      break;
    case Verb::kPause:
      scene_.paused = !scene_.paused;
      break;
    case Verb::kDebug:
    case Verb::kStacks:
    case Verb::kRebind:
    case Verb::kUndoRebind:
    case Verb::kSignal:
    case Verb::kShell:
    case Verb::kAttach:
      return act_on_job(verb);
    case Verb::kSave:
    case Verb::kSeekBack:
    case Verb::kSeekForward:
    case Verb::kNextAlarm:
    case Verb::kOtherLog:
    case Verb::kQuit:
      return Request{.verb = verb};
  }
  return std::nullopt;
}

}  // namespace jobtop
