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

class Screen : public Navigator {
 public:
  explicit Screen(std::vector<std::string> columns);
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() override = default;

  void show(JobState state);
  void show_stacks(std::vector<std::vector<ProcessStacks>> samples);
  void say(std::string message) override { message_ = std::move(message); }
  void tell(std::string title, std::vector<std::string> lines);
  // On yes, `request` comes back confirmed.
  void ask(std::string title, std::vector<std::string> lines, Request request);

  std::optional<Request> press(Key key);
  std::optional<Request> click(int x, int y);
  void paint(Canvas& canvas);

  ViewData& data() { return data_; }
  const ViewTraits& view() const { return view_->traits; }
  // What collectors should send in full.
  std::vector<std::string> nodes_in_view() const;
  std::optional<NodePid> process_in_view() const;

 private:
  struct Prompt {
    Action action = Action::kSearch;
    std::string text;
  };

  std::optional<Request> trigger(const KeyBinding& binding);
  std::optional<Request> perform(Action action);
  std::optional<Request> act_on_job(Action action);
  std::optional<Request> type(Key key);
  std::optional<Request> answer(const Dialog& dialog);
  std::optional<Request> go_to(std::string_view text);
  void open_menu(Action action);
  // False if there was nothing to go back from.
  bool go_back();
  void switch_view(View& view);
  // To the first whose traits fit.
  void switch_view(const std::function<bool(const ViewTraits&)>& fits);
  void show_node(std::size_t node) override;
  void show_only(const std::vector<NodePid>& processes) override;
  void sort_by(std::string_view column);
  void find_next(bool from_current);
  void select(std::size_t row) override;
  void rebuild_rows();

  Line title_line(int width) const;
  Line tab_line(int y, bool is_tight);
  Line bottom_line(int width, int y);

  ViewData data_;
  std::vector<std::unique_ptr<View>> views_ = make_views();
  View* view_ = views_.front().get();
  View* previous_view_ = view_;
  // Once the user has chosen one; until then the top row is selected.
  std::optional<std::pair<ProcessRef, Pid>> selection_;
  std::optional<Rank> wanted_rank_;
  std::optional<Prompt> prompt_;
  std::optional<Dialog> dialog_;
  Request pending_;
  std::string message_;
  // As last painted.
  std::vector<Hotspot> hotspots_;
  int list_top_ = 0;
};

}  // namespace jobtop
