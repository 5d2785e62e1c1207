// A view turns the job's data, which it only reads, into a Page, and keeps its own place in that.
#pragma once

#include <functional>
#include <memory>

#include "viewer/screens/view_data.hpp"
#include "viewer/screens/widgets.hpp"

namespace jobtop {

struct Size {
  int width = 0;
  int height = 0;
};

// What a click on a part of a line does.
struct Hotspot {
  int line = 0;
  int left = 0;
  int right = 0;
  std::optional<std::size_t> node;
  std::string sort_column;
  std::optional<Key> key;
};

// A fixed head above a list that scrolls. Only the lines in sight are ever made.
struct Page {
  Lines head;
  std::vector<Hotspot> hotspots;
  std::size_t length = 0;
  std::function<Line(std::size_t)> line;
  // Kept in sight, with `focus_length` lines in all.
  std::optional<std::size_t> focus;
  std::size_t focus_length = 1;

  void set_lines(Lines lines);
};

// What a view may ask of the screen around it.
class Navigator {
 public:
  virtual ~Navigator() = default;
  // A line at the bottom, until the next key.
  virtual void say(std::string message) = 0;
  // In the process table, whose selection all views share.
  virtual void select(std::size_t row) = 0;
  virtual void show_only(const std::vector<NodePid>& processes) = 0;
  virtual void show_node(std::size_t node) = 0;
};

struct ViewTraits {
  std::string_view title;
  // The first is shown in its tab, and Tab goes through the views that have any.
  std::vector<Key> keys;
  std::string_view help;
  // For a view without keys: what opens it.
  std::optional<Action> opened_by;
  // Its list is the process table.
  bool lists_processes = false;
  // All of the current node; every thread of the selected process; the log.
  bool needs_node = false;
  bool needs_threads = false;
  bool needs_log = false;
  // Esc leads to the view before it, and not to the first.
  bool returns = false;
};

// The part of a page's list that is in sight.
struct Viewport {
  std::size_t top = 0;
  std::size_t height = 1;
  // Cells scrolled to the left.
  int shift = 0;
  // The focus stays in the middle; without one, the end stays in sight.
  bool follows = false;
  bool keeps_focus = true;

  void fit(const Page& page, std::size_t lines);
};

class View {
 public:
  explicit View(ViewTraits own) : traits(std::move(own)) {}
  virtual ~View() = default;

  virtual Page page(const ViewData& data, Size size) const = 0;
  // On being opened.
  virtual void reset();
  // Stacks have come.
  virtual void update(const ViewData& /*data*/) {}
  // Gets every action first, and returns those that the screen is to perform for it.
  virtual std::vector<Action> handle(Action action, const ViewData& data, Navigator& screen);
  virtual void move(std::ptrdiff_t steps, const ViewData& data, Navigator& screen);
  // To the next match of data.search; false if there is none.
  virtual bool find(bool from_current, const ViewData& data, Navigator& screen);
  // Whom gdb and signals are for.
  virtual std::vector<ProcessRef> targets(const ViewData& data) const;

  const ViewTraits traits;
  Viewport viewport;

 protected:
  // For a list of things that take several lines each: how many, and which is selected.
  virtual std::size_t item_count(const ViewData& /*data*/) const { return 0; }
  std::size_t item_ = 0;
};

// In the order of their tabs.
std::vector<std::unique_ptr<View>> make_views();

// Adds the table's heading to `page`, and makes its rows the list.
void add_process_table(const ViewData& data, int width, int shift, Page& page);
// The closing account or the findings, in at most `height` lines.
Lines verdict_lines(const ViewData& data, Size size);
Lines postmortem_block(const JobState& state, int width);
// "n1  lost: why", or empty for a node that reports.
Line trouble_line(const ViewData& data, const Node& node);

}  // namespace jobtop
