#include "common/wire/frames.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "common/base/strings.hpp"
#include "common/wire/codec.hpp"

namespace jobtop {
namespace {

namespace iterators = boost::archive::iterators;

constexpr std::string_view kFrameStart = "@jobtop";
constexpr std::size_t kMaxTextBytes = 1000;
// Of all tasks together, each of which also takes an entry of the map.
constexpr std::size_t kMaxUnfinishedBytes = 4 * kMaxFrameBytes;
constexpr std::size_t kEntryBytes = 128;

// Without padding, since a frame has a terminator.
std::string to_base64(std::string_view bytes) {
  using Encoder = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  return {Encoder(bytes.data()), Encoder(bytes.data() + bytes.size())};
}

// Empty if `text` is not base64.
std::string from_base64(std::string_view text) try {
  using Decoder = iterators::transform_width<iterators::binary_from_base64<const char*>, 8, 6>;
  std::string bytes(text.size() * 3 / 4, '\0');
  std::copy_n(Decoder(text.data()), bytes.size(), bytes.begin());
  return bytes;
} catch (const iterators::dataflow_exception&) {
  return "";
}

}  // namespace

std::string frame_of(const Message& message) {
  auto bytes = encode_message(message);
  append_word(bytes, checksum(bytes));
  return fmt::format("{}{}:{};\n", kFrameStart, kWireVersion, to_base64(bytes));
}

void FrameReader::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto end = bytes.find('\n');
    const auto piece = bytes.substr(0, end);
    if (line_.size() + piece.size() > kMaxFrameBytes) {
      if (!skipping_line_) ++damaged_frames_;
      skipping_line_ = true;
      line_ = std::string();
    }
    if (end == std::string_view::npos) {
      if (!skipping_line_) line_ += piece;
      return;
    }
    if (!skipping_line_) take_line(line_.empty() ? piece : line_.append(piece));
    line_.clear();
    skipping_line_ = false;
    bytes.remove_prefix(end + 1);
  }
}

void FrameReader::take_line(std::string_view line) {
  std::uint32_t task = 0;
  if (labelled_) {
    const auto colon = line.substr(0, 12).find(": ");
    const auto label = colon == std::string_view::npos ? std::nullopt : parse_number<Rank>(trim(line.substr(0, colon)));
    if (!label) return handlers_.text(line.substr(0, kMaxTextBytes));
    task = *label;
    line.remove_prefix(colon + 2);
  }
  if (line.ends_with('\r')) line.remove_suffix(1);

  auto held = unfinished_.extract(task);
  if (held) unfinished_bytes_ -= held.mapped().size() + kEntryBytes;
  if (const auto start = line.find(kFrameStart); start != std::string_view::npos) {
    if (held) ++damaged_frames_;
    line.remove_prefix(start + kFrameStart.size());
  } else if (held) {
    line = held.mapped().append(line);
  } else {
    return handlers_.text(line.substr(0, kMaxTextBytes));
  }

  if (line.size() <= kMaxFrameBytes && line.ends_with(';')) return take_frame(line.substr(0, line.size() - 1));
  if (line.size() > kMaxFrameBytes || unfinished_bytes_ + line.size() > kMaxUnfinishedBytes) {
    ++damaged_frames_;
    return;
  }
  unfinished_bytes_ += line.size() + kEntryBytes;
  if (held && line.data() == held.mapped().data()) {
    unfinished_.insert(std::move(held));
  } else {
    unfinished_[task] = line;
  }
}

void FrameReader::take_frame(std::string_view encoded) {
  const auto colon = encoded.find(':');
  const auto version = parse_number<int>(encoded.substr(0, colon));
  if (version && *version != kWireVersion) return handlers_.other_version();
  encoded.remove_prefix(colon + 1);

  auto bytes = from_base64(encoded);
  if (version && bytes.size() > 4) {
    const auto expected = word_at(bytes, bytes.size() - 4);
    bytes.resize(bytes.size() - 4);
    if (checksum(bytes) == expected) {
      if (auto message = decode_message(bytes)) return handlers_.message(std::move(*message));
    }
  }
  ++damaged_frames_;
}

}  // namespace jobtop
