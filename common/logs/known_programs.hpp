// The programs whose own lines of progress jobtop knows. A new one is a row in known_programs.cpp, and a sample of its
// output in tests/data/logs.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "common/logs/program_inputs.hpp"

namespace jobtop {

// Shapes are those of line_shape.hpp.
struct KnownProgram {
  std::string_view name;
  std::string_view unit;
  // Nothing below counts until this has been seen, unless it is empty.
  std::string_view banner;
  std::array<std::string_view, 2> steps;
  // Where steps are bare rows of numbers: their shape, what stands above them, and whether only the next line is one.
  std::string_view row;
  std::string_view heading;
  bool has_single_rows = false;
  std::string_view rows_end;
  // The rows that follow these are of something else.
  std::array<std::string_view, 2> other_rows;
  // A line apart from the steps that has {clock}.
  std::string_view clock;
  std::array<std::string_view, 3> totals;
  // Where the log does not have the total.
  std::optional<RunExtent> (*read_extent)(const ProgramInputs& inputs, double first, double done) = nullptr;
  // A line which says that the total is only a maximum.
  std::array<std::string_view, 2> converges;
  // With these options it stops itself in time, or appends to the log of an earlier run.
  std::string_view stop_option;
  std::string_view resume_option;
  // The process that works is a child of it.
  bool runs_others = false;
};

std::span<const KnownProgram> known_programs();

}  // namespace jobtop
