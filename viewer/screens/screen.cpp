// What is shown and selected. Keys are in screen_keys.cpp, and drawing in screen_paint.cpp.
#include "viewer/screens/screen.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {

Screen::Screen(std::vector<std::string> columns) { data_.choices.columns = std::move(columns); }

void Screen::show(JobState state) {
  if (state.time < data_.state.time || state.nodes.size() != data_.traces.size()) {
    // A replay went back, or the job has new nodes.
    data_.traces.assign(state.nodes.size(), {});
    if (state.time < data_.state.time) data_.history = {};
  }
  for (std::size_t index = 0; index < state.nodes.size(); ++index) {
    if (state.nodes[index].report) data_.traces[index].note(*state.nodes[index].report);
  }
  data_.history.note(state);
  if (data_.paused && !data_.replay_end && state.nodes.size() == data_.state.nodes.size()) return;
  data_.state = std::move(state);
  data_.node = std::min<std::size_t>(data_.node, saturating_sub(data_.state.nodes.size(), 1));
  rebuild_rows();
}

void Screen::show_stacks(std::vector<std::vector<ProcessStacks>> samples) {
  data_.stack_samples = std::move(samples);
  data_.stacks = merge_stacks(data_.stack_samples, data_.fold_frames);
  data_.awaiting_stacks = false;
  if (data_.view == View::kStacks && data_.item >= data_.stacks.groups.size()) data_.item = 0;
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
      data_.view == View::kNode || data_.view == View::kPlacement || (data_.view == View::kProcess && selection_);
  auto& rows = data_.rows = build_rows(data_.state, data_.choices, one_node ? data_.current_node() : nullptr);
  const auto find = [&](auto is_wanted) {
    return static_cast<std::size_t>(std::find_if(rows.begin(), rows.end(), is_wanted) - rows.begin());
  };
  if (wanted_rank_) {
    const auto row =
        find([&](const TableRow& held) { return held.process->rank == wanted_rank_ && held.process->leads_rank; });
    if (row < rows.size()) return select(row);
  }
  if (!selection_) {
    data_.cursor = 0;
    if (!one_node && !rows.empty()) {
      data_.node = static_cast<std::size_t>(rows.front().node - data_.state.nodes.data());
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
  data_.cursor = row < rows.size() || data_.view == View::kProcess
                     ? row
                     : std::min<std::size_t>(data_.cursor, saturating_sub(rows.size(), 1));
}

void Screen::select(std::size_t row) {
  if (row >= data_.rows.size()) return;
  const auto& chosen = data_.rows[row];
  data_.cursor = row;
  data_.node = static_cast<std::size_t>(chosen.node - data_.state.nodes.data());
  selection_ = {chosen.ref(), chosen.thread != nullptr ? chosen.thread->tid : 0};
  wanted_rank_.reset();
}

void Screen::switch_view(View view) {
  if (view == View::kProcess) select(data_.cursor);
  if (view != data_.view && data_.view != View::kHelp) previous_view_ = data_.view;
  data_.view = view;
  data_.following = view == View::kLog;
  data_.item = scroll_ = 0;
  data_.shift = 0;
  keep_focus_in_sight_ = true;
  rebuild_rows();
}

void Screen::switch_node(std::size_t node) {
  if (node >= data_.state.nodes.size()) return;
  if (data_.view != View::kPlacement) switch_view(View::kNode);
  data_.node = node;
  selection_.reset();
  wanted_rank_.reset();
  rebuild_rows();
}

void Screen::move(std::ptrdiff_t steps) {
  const auto moved = [&](std::size_t position, std::size_t count) {
    return static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(position) + steps, 0,
                                                               static_cast<std::ptrdiff_t>(saturating_sub(count, 1))));
  };
  constexpr std::size_t kFar = 1U << 30U;
  if (data_.view <= View::kPlacement) return select(moved(data_.cursor, data_.rows.size()));
  const auto& groups = data_.stacks.groups;
  const auto items = data_.view == View::kFindings ? data_.findings().size()
                     : data_.view == View::kStacks
                         ? static_cast<std::size_t>(
                               std::count_if(groups.begin(), groups.end(), [](auto& group) { return group.is_main; }))
                         : 0;
  // Past the last item, and by pages, the text itself scrolls.
  keep_focus_in_sight_ = std::abs(steps) == 1 && moved(data_.item, items) != data_.item;
  if (keep_focus_in_sight_) {
    data_.item = moved(data_.item, items);
  } else {
    scroll_ = moved(scroll_, kFar);
  }
  if (data_.view == View::kLog) data_.following = scroll_ + list_height_ >= data_.log.lines.size() && steps > 0;
}

void Screen::sort_by(std::string_view column) {
  auto& choices = data_.choices;
  choices.descending = choices.sort == column ? !choices.descending
                                              : column_named(column).figure != nullptr &&
                                                    !is_one_of(column, {"rank", "pid", "ppid", "on"});
  choices.sort = column;
  rebuild_rows();
}

void Screen::find_next(bool from_current) {
  if (data_.search.empty()) return;
  const bool in_log = data_.view == View::kLog;
  const auto count = in_log ? data_.log.lines.size() : data_.rows.size();
  const auto start = in_log ? log_match_ : data_.cursor;
  const auto wanted = lower_case(data_.search);
  for (std::size_t step = from_current ? 0 : 1; step <= count && count > 0; ++step) {
    // The log is searched from its end backwards.
    const auto index = in_log ? (std::min(start, count - 1) + 2 * count - step) % count : (start + step) % count;
    if (!(in_log ? contains(lower_case(data_.log.lines[index]), wanted) : row_matches(data_.rows[index], wanted))) {
      continue;
    }
    if (!in_log) return select(index);
    log_match_ = index;
    scroll_ = saturating_sub(index, list_height_ / 2);
    data_.following = false;
    return;
  }
  message_ = "no match";
}

void Screen::open_selected() {
  if (data_.view != View::kFindings) {
    return switch_view(data_.view <= View::kPlacement ? View::kProcess : data_.view);
  }
  const auto episodes = data_.findings();
  if (data_.item >= episodes.size()) return;
  const auto& finding = episodes[data_.item].finding;
  if (!finding.processes.empty()) {
    data_.choices.only = finding.processes;
    selection_.reset();
    switch_view(View::kJob);
  } else if (const auto* node = finding.nodes.empty() ? nullptr : data_.state.find(finding.nodes.front())) {
    switch_node(static_cast<std::size_t>(node - data_.state.nodes.data()));
  }
}

void Screen::go_back() {
  auto& choices = data_.choices;
  if (data_.view <= View::kPlacement && (!choices.filter.empty() || !choices.only.empty())) {
    choices.filter.clear();
    choices.only.clear();
    return rebuild_rows();
  }
  switch_view(data_.view == View::kProcess || data_.view == View::kHelp ? previous_view_ : View::kJob);
}

std::vector<ProcessRef> Screen::targets() const {
  if (data_.view == View::kStacks && data_.item < data_.stacks.groups.size()) {
    const auto& owner = data_.stacks.groups[data_.item].owners.front();
    return {{owner.node, owner.process}};
  }
  if (!data_.tagged.empty()) return {data_.tagged.begin(), data_.tagged.end()};
  return data_.selected() != nullptr ? std::vector{data_.selected()->ref()} : std::vector<ProcessRef>();
}

std::vector<std::string> Screen::nodes_in_view() const {
  const bool shows_node = data_.view >= View::kNode && data_.view <= View::kProcess;
  return shows_node && data_.current_node() != nullptr ? std::vector{data_.current_node()->name}
                                                       : std::vector<std::string>();
}

std::optional<NodePid> Screen::process_in_view() const {
  if (data_.view != View::kProcess || !selection_) return std::nullopt;
  return NodePid{selection_->first.node, selection_->first.id.pid};
}

}  // namespace jobtop
