// The table of many jobs.
#pragma once

#include "viewer/report/job_table.hpp"
#include "viewer/screens/canvas.hpp"
#include "viewer/screens/keys.hpp"

namespace jobtop {

class JobsScreen {
 public:
  enum class Outcome : std::uint8_t { kStay, kOpen, kQuit };

  // `verb` says what Enter does with a job.
  explicit JobsScreen(std::string verb) : verb_(std::move(verb)) {}

  void show(JobTable table);
  void say(std::string message) { message_ = std::move(message); }
  Outcome press(Key key);
  void click(int y);
  void paint(Canvas& canvas);
  // Empty without a job.
  std::string selected_id() const { return cursor_ < table_.rows.size() ? table_.rows[cursor_].state.job.id : ""; }

 private:
  void move_to(std::ptrdiff_t row);
  Line row_line(std::size_t line, int width) const;

  std::string verb_;
  JobTable table_;
  std::vector<std::vector<std::string>> cells_;
  std::vector<int> widths_;
  std::string message_;
  std::size_t cursor_ = 0;
  // Until then the cursor stays on the worst job; afterwards, on the chosen one.
  bool has_moved_ = false;
  std::size_t top_ = 0;
  int list_y_ = 0;
  int list_height_ = 1;
};

}  // namespace jobtop
