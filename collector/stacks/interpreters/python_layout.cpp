#include "collector/stacks/interpreters/python_layout.hpp"

#include <algorithm>
#include <array>

#include "collector/stacks/interpreters/process_memory.hpp"

namespace jobtop {
namespace {

constexpr unsigned kOldestPython = 6;
constexpr unsigned kFirstPublishing = 13;
constexpr unsigned kNewestPython = 15;

template <std::size_t Versions>
struct LayoutRow {
  std::size_t PythonLayout::*member;
  std::array<std::uint16_t, Versions> by_version;
};

// clang-format off
constexpr std::array<LayoutRow<kFirstPublishing - kOldestPython>, 15> kFixedOffsets{{
    //                                  3.6  3.7  3.8  3.9 3.10 3.11 3.12
    {&PythonLayout::first_interpreter, {  0,  24,  32,  32,  32,  40,  40}},
    {&PythonLayout::first_thread,      {  8,   8,   8,   8,   8,  16,  72}},
    {&PythonLayout::top_frame,         { 24,  24,  24,  24,  24,  56,  56}},
    {&PythonLayout::pthread,           {152, 176, 176, 176, 176, 152, 136}},
    {&PythonLayout::native_id,         {  0,   0,   0,   0,   0, 160, 144}},
    {&PythonLayout::caller,            { 24,  24,  24,  24,  24,  48,   8}},
    {&PythonLayout::code,              { 32,  32,  32,  32,  32,  32,   0}},
    {&PythonLayout::position,          {120, 104, 104, 104,  96,  56,  56}},
    {&PythonLayout::owner,             {  0,   0,   0,   0,   0,  69,  70}},
    {&PythonLayout::file,              { 96,  96, 104, 104, 104, 112, 112}},
    {&PythonLayout::name,              {104, 104, 112, 112, 112, 120, 120}},
    {&PythonLayout::first_line,        { 36,  36,  40,  40,  40,  72,  68}},
    {&PythonLayout::lines,             {112, 112, 120, 120, 120, 136, 136}},
    {&PythonLayout::bytecode,          { 40,  40,  48,  48,  48, 184, 192}},
    {&PythonLayout::ascii_data,        { 48,  48,  48,  48,  48,  48,  40}},
}};

// Where _Py_DebugOffsets has each offset.
constexpr std::array<LayoutRow<kNewestPython - kFirstPublishing + 1>, 26> kPublishedOffsets{{
    //                                   3.13 3.14 3.15
    {&PythonLayout::first_interpreter,   { 40,  40,  40}},
    {&PythonLayout::next_interpreter,    { 64,  64,  64}},
    {&PythonLayout::first_thread,        { 72,  72,  72}},
    {&PythonLayout::lock_is_held,        {136, 144, 144}},
    {&PythonLayout::lock_holder,         {144, 152, 152}},
    {&PythonLayout::next_thread,         {168, 192, 192}},
    {&PythonLayout::threads_interpreter, {176, 200, 200}},
    {&PythonLayout::top_frame,           {184, 208, 208}},
    {&PythonLayout::pthread,             {192, 216, 240}},
    {&PythonLayout::native_id,           {200, 224, 248}},
    {&PythonLayout::caller,              {232, 256, 320}},
    {&PythonLayout::code,                {240, 264, 328}},
    {&PythonLayout::position,            {248, 272, 336}},
    {&PythonLayout::owner,               {264, 288, 352}},
    {&PythonLayout::file,                {280, 320, 384}},
    {&PythonLayout::name,                {288, 328, 392}},
    {&PythonLayout::lines,               {304, 344, 408}},
    {&PythonLayout::first_line,          {312, 352, 416}},
    {&PythonLayout::bytecode,            {344, 384, 448}},
    {&PythonLayout::bytecode_copies,     {  0, 392, 456}},
    {&PythonLayout::type,                {360, 408, 472}},
    {&PythonLayout::bytes_size,          {520, 600, 696}},
    {&PythonLayout::bytes_data,          {528, 608, 704}},
    {&PythonLayout::text_state,          {544, 624, 720}},
    {&PythonLayout::text_length,         {552, 632, 728}},
    {&PythonLayout::ascii_data,          {560, 640, 736}},
}};
// clang-format on

// Up to 3.10 the table has pairs of steps in bytecode and in lines.
std::int64_t line_in_pairs(unsigned minor, std::string_view table, std::int64_t line, std::int64_t offset) {
  constexpr std::int8_t kNoLine = -128;
  for (std::size_t at = 0; at + 1 < table.size(); at += 2) {
    const auto lines = field_of<std::int8_t>(table, at + 1);
    offset -= field_of<std::uint8_t>(table, at);
    // Before 3.10 a pair leads to where the next line starts; then, over the stretch that has the line.
    if (offset < 0 && minor < 10) return line;
    const bool has_line = minor < 10 || lines != kNoLine;
    line += has_line ? lines : 0;
    if (offset < 0) return has_line ? line : 0;
  }
  return minor < 10 ? line : 0;
}

// Six bits to a byte, the lowest first, and the sign in the lowest of all.
std::int64_t signed_varint(std::string_view bytes) {
  constexpr std::size_t kMostBytes = 6;
  std::int64_t value = 0;
  for (std::size_t at = 0; at < std::min(bytes.size(), kMostBytes); ++at) {
    value |= std::int64_t{bytes[at] & 63} << (6 * at);
    if ((bytes[at] & 64) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// From 3.11, an entry starts with the only byte that has its top bit set: four bits of form, and three of length.
std::int64_t line_in_locations(std::string_view table, std::int64_t line, std::int64_t offset) {
  constexpr unsigned kSameLine = 10;
  constexpr unsigned kWithoutColumns = 13;
  constexpr unsigned kWithoutLine = 15;
  for (std::size_t at = 0; at < table.size(); ++at) {
    const unsigned head = field_of<std::uint8_t>(table, at);
    if (head < 128) continue;
    const auto form = (head >> 3U) & 15U;
    if (form >= kSameLine && form < kWithoutLine) {
      line += form < kWithoutColumns ? form - kSameLine : signed_varint(table.substr(at + 1));
    }
    offset -= 2 * ((head & 7U) + 1);
    if (offset < 0) return form == kWithoutLine ? 0 : line;
  }
  return 0;
}

}  // namespace

std::optional<PythonLayout> python_layout(unsigned minor, std::string_view runtime) {
  if (minor < kOldestPython || minor > kNewestPython) return std::nullopt;
  PythonLayout layout{.minor = minor};
  if (minor < kFirstPublishing) {
    for (const auto& row : kFixedOffsets) layout.*row.member = row.by_version.at(minor - kOldestPython);
    if (minor >= 11) layout.frame_in_record = minor == 11 ? 8 : 0;
    return layout;
  }
  if (!runtime.starts_with("xdebugpy")) return std::nullopt;
  for (const auto& row : kPublishedOffsets) {
    constexpr std::size_t kLargestRecord = 1 * kMiB;
    const auto place = row.by_version.at(minor - kFirstPublishing);
    layout.*row.member = place == 0 ? 0 : field_of(runtime, place);
    if (layout.*row.member > kLargestRecord) return std::nullopt;
  }
  const bool is_free_threaded = field_of(runtime, 16) != 0;
  if (is_free_threaded && minor >= 14) layout.text_kind_bit = 8;
  return layout;
}

std::uint32_t python_line(unsigned minor, std::string_view table, std::int32_t first_line, std::int64_t offset) {
  // A frame that has not begun is before its first instruction.
  const auto line = offset < 0   ? first_line
                    : minor < 11 ? line_in_pairs(minor, table, first_line, offset)
                                 : line_in_locations(table, first_line, offset);
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(line, 0, INT32_MAX));
}

}  // namespace jobtop
