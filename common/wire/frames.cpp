#include "common/wire/frames.hpp"

#include <fmt/core.h>

#include <boost/beast/core/detail/base64.hpp>

#include "common/base/strings.hpp"
#include "common/wire/codec.hpp"

namespace jobtop {
namespace {

namespace base64 = boost::beast::detail::base64;

constexpr std::string_view kFrameStart = "@jobtop";
constexpr std::size_t kMaxTextBytes = 1000;

}  // namespace

std::string frame_of(const Message& message) {
  auto bytes = encode_message(message);
  append_word(bytes, checksum(bytes));
  auto frame = fmt::format("{}{}:", kFrameStart, kWireVersion);
  const auto start = frame.size();
  frame.resize(start + base64::encoded_size(bytes.size()));
  base64::encode(&frame[start], bytes.data(), bytes.size());
  return frame + ";\n";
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
  if (const auto start = line.find(kFrameStart); start != std::string_view::npos) {
    if (held) ++damaged_frames_;
    line.remove_prefix(start + kFrameStart.size());
  } else if (held) {
    line = held.mapped().append(line);
  } else {
    return handlers_.text(line.substr(0, kMaxTextBytes));
  }

  if (line.size() > kMaxFrameBytes) {
    ++damaged_frames_;
  } else if (line.ends_with(';')) {
    take_frame(line.substr(0, line.size() - 1));
  } else if (held && line.data() == held.mapped().data()) {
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

  std::string bytes(base64::decoded_size(encoded.size()) + 3, '\0');
  bytes.resize(base64::decode(bytes.data(), encoded.data(), encoded.size()).first);
  if (version && bytes.size() > 4) {
    const auto expected = word_at(bytes, bytes.size() - 4);
    bytes.resize(bytes.size() - 4);
    if (checksum(bytes) == expected) {
      if (auto message = decode_message(std::move(bytes))) return handlers_.message(std::move(*message));
    }
  }
  ++damaged_frames_;
}

}  // namespace jobtop
