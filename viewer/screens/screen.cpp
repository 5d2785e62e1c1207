// What is shown and selected. Keys are in screen_keys.cpp, and drawing in screen_paint.cpp.
#include "viewer/screens/screen.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {

Screen::Screen(std::vector<std::string> columns) { scene_.choices.columns = std::move(columns); }

void Screen::show(JobState state) {
  if (state.time < scene_.state.time || state.nodes.size() != scene_.traces.size()) {
    // A replay went back, or the job has new nodes.
    scene_.traces.assign(state.nodes.size(), {});
    if (state.time < scene_.state.time) scene_.chronicle = {};
  }
  for (std::size_t index = 0; index < state.nodes.size(); ++index) {
    if (state.nodes[index].report) scene_.traces[index].note(*state.nodes[index].report);
  }
  scene_.chronicle.note(state);
  if (scene_.paused && !scene_.replay_end && state.nodes.size() == scene_.state.nodes.size()) return;
  scene_.state = std::move(state);
  scene_.node = std::min<std::size_t>(scene_.node, excess(scene_.state.nodes.size(), 1));
  rebuild_rows();
}

void Screen::show_stacks(std::vector<std::vector<ProcessStacks>> samples) {
  scene_.stack_samples = std::move(samples);
  scene_.stacks = merge_stacks(scene_.stack_samples, scene_.fold_frames);
  scene_.awaiting_stacks = false;
  if (scene_.view == View::kStacks && scene_.item >= scene_.stacks.groups.size()) scene_.item = 0;
}

void Screen::tell(std::string title, std::vector<std::string> lines) {
  dialog_ = Dialog{.title = std::move(title), .text = std::move(lines)};
}

void Screen::ask(std::string title, std::vector<std::string> lines, Request request) {
  dialog_ = Dialog{.title = std::move(title), .text = std::move(lines), .asks = true};
  pending_ = std::move(request);
}

void Screen::rebuild_rows() {
  const bool one_node =
      scene_.view == View::kNode || scene_.view == View::kPlacement || (scene_.view == View::kProcess && selection_);
  auto& rows = scene_.rows = build_rows(scene_.state, scene_.choices, one_node ? scene_.current_node() : nullptr);
  const auto find = [&](auto is_wanted) {
    return static_cast<std::size_t>(std::find_if(rows.begin(), rows.end(), is_wanted) - rows.begin());
  };
  if (wanted_rank_) {
    const auto row =
        find([&](const TableRow& held) { return held.process->rank == wanted_rank_ && held.process->leads_rank; });
    if (row < rows.size()) return select(row);
  }
  if (!selection_) {
    scene_.cursor = 0;
    if (!one_node && !rows.empty()) {
      scene_.node = static_cast<std::size_t>(rows.front().node - scene_.state.nodes.data());
    }
    return;
  }
  const auto is_process = [&](const TableRow& row) {
    return row.process->id == selection_->first.id && row.node->name == selection_->first.node;
  };
  auto row = find([&](const TableRow& held) {
    return is_process(held) && (held.thread != nullptr ? held.thread->tid : 0) == selection_->second;
  });
  if (row == rows.size()) row = find(is_process);
  // The process view must not slip to another process when its own has gone.
  scene_.cursor = row < rows.size() || scene_.view == View::kProcess
                      ? row
                      : std::min<std::size_t>(scene_.cursor, excess(rows.size(), 1));
}

void Screen::select(std::size_t row) {
  if (row >= scene_.rows.size()) return;
  const auto& chosen = scene_.rows[row];
  scene_.cursor = row;
  scene_.node = static_cast<std::size_t>(chosen.node - scene_.state.nodes.data());
  selection_ = {chosen.ref(), chosen.thread != nullptr ? chosen.thread->tid : 0};
  wanted_rank_.reset();
}

void Screen::switch_view(View view) {
  if (view == View::kProcess) select(scene_.cursor);
  if (view != scene_.view && scene_.view != View::kHelp) previous_view_ = scene_.view;
  scene_.view = view;
  scene_.following = view == View::kLog;
  scene_.item = scroll_ = 0;
  scene_.shift = 0;
  keep_focus_in_sight_ = true;
  rebuild_rows();
}

void Screen::switch_node(std::size_t node) {
  if (node >= scene_.state.nodes.size()) return;
  if (scene_.view != View::kPlacement) switch_view(View::kNode);
  scene_.node = node;
  selection_.reset();
  wanted_rank_.reset();
  rebuild_rows();
}

void Screen::move(std::ptrdiff_t steps) {
  const auto moved = [&](std::size_t position, std::size_t count) {
    return static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(position) + steps, 0,
                                                               static_cast<std::ptrdiff_t>(excess(count, 1))));
  };
  constexpr std::size_t kFar = 1U << 30U;
  if (scene_.view <= View::kPlacement) return select(moved(scene_.cursor, scene_.rows.size()));
  const auto& groups = scene_.stacks.groups;
  const auto items = scene_.view == View::kFindings ? scene_.findings().size()
                     : scene_.view == View::kStacks
                         ? static_cast<std::size_t>(
                               std::count_if(groups.begin(), groups.end(), [](auto& group) { return group.is_main; }))
                         : 0;
  // Past the last item, and by pages, the text itself scrolls.
  keep_focus_in_sight_ = std::abs(steps) == 1 && moved(scene_.item, items) != scene_.item;
  if (keep_focus_in_sight_) {
    scene_.item = moved(scene_.item, items);
  } else {
    scroll_ = moved(scroll_, kFar);
  }
  if (scene_.view == View::kLog) scene_.following = scroll_ + list_height_ >= scene_.log.lines.size() && steps > 0;
}

void Screen::sort_by(std::string_view column) {
  auto& choices = scene_.choices;
  choices.descending = choices.sort == column ? !choices.descending
                                              : column_named(column).figure != nullptr &&
                                                    !is_one_of(column, {"rank", "pid", "ppid", "on"});
  choices.sort = column;
  rebuild_rows();
}

void Screen::find_next(bool from_current) {
  if (scene_.search.empty()) return;
  const bool in_log = scene_.view == View::kLog;
  const auto count = in_log ? scene_.log.lines.size() : scene_.rows.size();
  const auto start = in_log ? log_match_ : scene_.cursor;
  const auto wanted = lower_case(scene_.search);
  for (std::size_t step = from_current ? 0 : 1; step <= count && count > 0; ++step) {
    // The log is searched from its end backwards.
    const auto index = in_log ? (std::min(start, count - 1) + 2 * count - step) % count : (start + step) % count;
    if (!(in_log ? contains(lower_case(scene_.log.lines[index]), wanted) : row_matches(scene_.rows[index], wanted))) {
      continue;
    }
    if (!in_log) return select(index);
    log_match_ = index;
    scroll_ = excess(index, list_height_ / 2);
    scene_.following = false;
    return;
  }
  message_ = "no match";
}

void Screen::open_selected() {
  if (scene_.view != View::kFindings) {
    return switch_view(scene_.view <= View::kPlacement ? View::kProcess : scene_.view);
  }
  const auto episodes = scene_.findings();
  if (scene_.item >= episodes.size()) return;
  const auto& finding = episodes[scene_.item].finding;
  if (!finding.processes.empty()) {
    scene_.choices.only = finding.processes;
    selection_.reset();
    switch_view(View::kJob);
  } else if (const auto* node = finding.nodes.empty() ? nullptr : scene_.state.find(finding.nodes.front())) {
    switch_node(static_cast<std::size_t>(node - scene_.state.nodes.data()));
  }
}

void Screen::go_back() {
  auto& choices = scene_.choices;
  if (scene_.view <= View::kPlacement && (!choices.filter.empty() || !choices.only.empty())) {
    choices.filter.clear();
    choices.only.clear();
    return rebuild_rows();
  }
  switch_view(scene_.view == View::kProcess || scene_.view == View::kHelp ? previous_view_ : View::kJob);
}

std::vector<ProcessRef> Screen::targets() const {
  if (scene_.view == View::kStacks && scene_.item < scene_.stacks.groups.size()) {
    const auto& owner = scene_.stacks.groups[scene_.item].owners.front();
    return {{owner.node, owner.process}};
  }
  if (!scene_.tagged.empty()) return {scene_.tagged.begin(), scene_.tagged.end()};
  return scene_.selected() != nullptr ? std::vector{scene_.selected()->ref()} : std::vector<ProcessRef>();
}

std::vector<std::string> Screen::nodes_in_view() const {
  const bool shows_node = scene_.view >= View::kNode && scene_.view <= View::kProcess;
  return shows_node && scene_.current_node() != nullptr ? std::vector{scene_.current_node()->name}
                                                        : std::vector<std::string>();
}

std::optional<NodePid> Screen::process_in_view() const {
  if (scene_.view != View::kProcess || !selection_) return std::nullopt;
  return NodePid{selection_->first.node, selection_->first.id.pid};
}

}  // namespace jobtop
