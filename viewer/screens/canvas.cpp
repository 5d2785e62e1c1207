#include "viewer/screens/canvas.hpp"

#include <algorithm>
#include <cwchar>

#include "common/base/safe_text.hpp"

namespace jobtop {
namespace {

char32_t ascii_for(char32_t glyph) {
  constexpr std::u32string_view kDrawn = U"─│╭╮╰╯└▌·…▁▂▃▄▅▆▇█░▒▲▼↑×";
  constexpr std::u32string_view kPlain = U"-|++++`|.~__--==##-:^v^x";
  const auto at = kDrawn.find(glyph);
  return glyph < 0x80 ? glyph : at == std::u32string_view::npos ? U'?' : kPlain[at];
}

}  // namespace

Line& Line::add(std::string_view text, Style style) {
  for (const char32_t glyph : printable_code_points(text)) {
    // Where the locale does not know a character, it is drawn as one cell.
    const int width = glyph < 0x80 ? 1 : wcwidth(static_cast<wchar_t>(glyph));
    if (width == 0) {
      const auto base = std::find_if(cells_.rbegin(), cells_.rend(), [](const Cell& cell) { return cell.glyph != 0; });
      if (base != cells_.rend()) base->mark = glyph;
      continue;
    }
    cells_.push_back({glyph, 0, style});
    if (width == 2) cells_.push_back({0, 0, style});
  }
  return *this;
}

Line& Line::add(char32_t glyph, Style style, int count) {
  cells_.insert(cells_.end(), static_cast<std::size_t>(std::max(0, count)), {glyph, 0, style});
  return *this;
}

Line& Line::add(const Line& other) {
  cells_.insert(cells_.end(), other.cells_.begin(), other.cells_.end());
  return *this;
}

Line& Line::fit(int width, Style padding) {
  if (width >= this->width()) return add(U' ', padding, width - this->width());
  cells_.resize(static_cast<std::size_t>(std::max(0, width)));
  if (cells_.empty()) return *this;
  if (cells_.back().glyph == 0 && cells_.size() > 1) cells_[cells_.size() - 2] = {U' ', 0, cells_.back().style};
  cells_.back() = {U'…', 0, cells_.back().style};
  return *this;
}

Line& Line::field(std::string_view text, int width, Style style, bool right_aligned) {
  Line content(text, style);
  if (right_aligned) add(U' ', style, width - content.width());
  return add(right_aligned && content.width() <= width ? content : content.fit(width, style));
}

Line& Line::restyle(Style style) {
  for (auto& cell : cells_) cell.style = style;
  return *this;
}

Line& Line::drop_left(int count) {
  cells_.erase(cells_.begin(), cells_.begin() + std::clamp(count, 0, width()));
  if (!cells_.empty() && cells_.front().glyph == 0) cells_.front().glyph = U' ';
  return *this;
}

Lines Line::wrapped(int width, int indent) const {
  Lines lines;
  indent = std::min(indent, width / 2);
  for (auto start = cells_.begin(); lines.empty() || start != cells_.end();) {
    Line line;
    line.add(U' ', {}, lines.empty() ? 0 : indent);
    const auto room = std::max(2, width - line.width());
    auto end = cells_.end() - start > room ? start + room : cells_.end();
    if (end != cells_.end()) {
      auto space = end;
      while (space != start && space->glyph != U' ') --space;
      end = space - start > room / 3 ? space : end->glyph == 0 ? end - 1 : end;
    }
    line.cells_.insert(line.cells_.end(), start, end);
    lines.push_back(std::move(line));
    start = std::find_if(end, cells_.end(), [](const Cell& cell) { return cell.glyph != U' '; });
  }
  return lines;
}

void append(Lines& lines, const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

Canvas::Canvas(int width, int height, bool unicode)
    : width_(std::max(0, width)), height_(std::max(0, height)), unicode_(unicode), cells_(index(0, height_)) {}

void Canvas::put(int x, int y, const Line& line) {
  if (y < 0 || y >= height_ || x < 0 || x >= width_ || line.width() == 0) return;
  const int count = std::min(line.width(), width_ - x);
  // No wide character may be left with only one half.
  if (x > 0 && at(x, y).glyph == 0) cells_[index(x - 1, y)] = {};
  if (x + count < width_ && at(x + count, y).glyph == 0) cells_[index(x + count, y)] = {};
  for (int offset = 0; offset < count; ++offset) {
    auto cell = line.cells()[static_cast<std::size_t>(offset)];
    if (!unicode_) cell = {cell.glyph == 0 ? U'?' : ascii_for(cell.glyph), 0, cell.style};
    cells_[index(x + offset, y)] = cell;
  }
  if (count < line.width() && line.cells()[static_cast<std::size_t>(count)].glyph == 0) {
    cells_[index(x + count - 1, y)] = {};
  }
}

std::string Canvas::text() const {
  std::string text;
  for (int y = 0; y < height_; ++y) {
    std::string row;
    for (int x = 0; x < width_; ++x) {
      for (const char32_t glyph : {at(x, y).glyph, at(x, y).mark}) {
        if (glyph != 0) append_utf8(row, glyph);
      }
    }
    text += row.substr(0, row.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace jobtop
