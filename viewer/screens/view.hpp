// Each view turns a ViewData into a Page. None changes anything.
#pragma once

#include <functional>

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
  std::optional<Action> action;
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

Page job_view(const ViewData& data, Size size);
Page node_view(const ViewData& data, Size size);
Page placement_view(const ViewData& data, Size size);
Page process_view(const ViewData& data, Size size);
Page findings_view(const ViewData& data, Size size);
Page log_view(const ViewData& data, Size size);
Page stacks_view(const ViewData& data, Size size);
Page help_view(const ViewData& data, Size size);

// Adds the table's heading to `page`, and makes its rows the list.
void add_process_table(const ViewData& data, int width, Page& page);
// The closing account or the findings, in at most `height` lines.
Lines verdict_lines(const ViewData& data, Size size);
// "n1  lost: why", or empty for a node that reports.
Line trouble_line(const ViewData& data, const Node& node);

}  // namespace jobtop
