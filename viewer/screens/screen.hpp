// The live screen as a state machine: job states and keys go in; cells, and requests to act on the job, come out.
#pragma once

#include "viewer/screens/dialog.hpp"

namespace jobtop {

// What the screen cannot do by itself.
struct Request {
  Action action = Action::kQuit;
  std::vector<ProcessRef> processes;
  // The signal, node or step.
  std::string text;
  // The time to go to in a replay.
  Seconds time = 0;
  // The user has said yes to a question about it.
  bool confirmed = false;
};

class Screen {
 public:
  explicit Screen(std::vector<std::string> columns);
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() = default;

  void show(JobState state);
  void show_stacks(std::vector<std::vector<ProcessStacks>> samples);
  // A line at the bottom, until the next key.
  void say(std::string message) { message_ = std::move(message); }
  void tell(std::string title, std::vector<std::string> lines);
  // On yes, `request` comes back confirmed.
  void ask(std::string title, std::vector<std::string> lines, Request request);

  std::optional<Request> press(Key key);
  std::optional<Request> click(int x, int y);
  void paint(Canvas& canvas);

  ViewData& data() { return data_; }
  // What collectors should send in full.
  std::vector<std::string> nodes_in_view() const;
  std::optional<NodePid> process_in_view() const;

 private:
  struct Prompt {
    Action action = Action::kSearch;
    std::string text;
  };

  std::optional<Request> perform(Action action);
  std::optional<Request> act_on_job(Action action);
  std::optional<Request> type(Key key);
  std::optional<Request> answer(const Dialog& dialog);
  std::optional<Request> go_to(std::string_view text);
  void open_menu(Action action);
  void open_selected();
  void go_back();
  void switch_view(View view);
  void switch_node(std::size_t node);
  void move(std::ptrdiff_t steps);
  void sort_by(std::string_view column);
  void find_next(bool from_current);
  void select(std::size_t row);
  void rebuild_rows();
  std::vector<ProcessRef> targets() const;

  Line title_line(int width) const;
  Line tab_line(int y);
  Line bottom_line(int width, int y);

  ViewData data_;
  // Once the user has chosen one; until then the top row is selected.
  std::optional<std::pair<ProcessRef, Pid>> selection_;
  std::optional<Rank> wanted_rank_;
  View previous_view_ = View::kJob;
  std::optional<Prompt> prompt_;
  std::optional<Dialog> dialog_;
  Request pending_;
  std::string message_;
  std::size_t scroll_ = 0;
  std::size_t log_match_ = 0;
  bool keep_focus_in_sight_ = true;
  // As last painted.
  std::vector<Hotspot> hotspots_;
  int list_top_ = 0;
  std::size_t list_height_ = 1;
};

}  // namespace jobtop
