// A grid of cells. Screens paint on it, tests read it as text, and viewer/terminal hands it to ncurses.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jobtop {

enum class Tone : std::uint8_t {
  kPlain,
  kMuted,
  kAccent,
  kGood,
  kInfo,
  kWarning,
  kCritical,
  kOthers,
  kHeading,
  kSelected
};
inline constexpr int kToneCount = 10;

struct Style {
  Tone tone = Tone::kPlain;
  bool bold = false;
  bool operator==(const Style&) const = default;
};
inline constexpr Style kBold{Tone::kPlain, true};
inline constexpr Style kMuted{Tone::kMuted};

struct Cell {
  // 0 for the right half of a wide character.
  char32_t glyph = U' ';
  // A combining character, or 0.
  char32_t mark = 0;
  Style style;
};

// A row of cells in the making. Any bytes may be added: they come out as harmless text.
class Line {
 public:
  Line() = default;
  Line(std::string_view text, Style style = {}) { add(text, style); }  // NOLINT(google-explicit-constructor)

  Line& add(std::string_view text, Style style = {});
  Line& add(char32_t glyph, Style style, int count = 1);
  Line& add(const Line& other);
  // Padded or cut to exactly `width` cells.
  Line& field(std::string_view text, int width, Style style = {}, bool right_aligned = false);
  // Pads or cuts the whole line.
  Line& fit(int width, Style padding = {});
  Line& restyle(Style style);
  Line& drop_left(int count);

  int width() const { return static_cast<int>(cells_.size()); }
  const std::vector<Cell>& cells() const { return cells_; }
  // Broken at spaces; lines after the first start with `indent` spaces.
  std::vector<Line> wrapped(int width, int indent = 0) const;

 private:
  std::vector<Cell> cells_;
};
using Lines = std::vector<Line>;

void append(Lines& lines, const Lines& more);

class Canvas {
 public:
  // Without `unicode`, drawing characters become ASCII look-alikes, and other characters '?'.
  Canvas(int width, int height, bool unicode);

  int width() const { return width_; }
  int height() const { return height_; }
  // Whatever falls outside is dropped.
  void put(int x, int y, const Line& line);
  const Cell& at(int x, int y) const { return cells_[index(x, y)]; }
  std::string text() const;

 private:
  std::size_t index(int x, int y) const {
    return static_cast<std::size_t>(y) * static_cast<std::size_t>(width_) + static_cast<std::size_t>(x);
  }

  int width_;
  int height_;
  bool unicode_;
  std::vector<Cell> cells_;
};

}  // namespace jobtop
