#include "viewer/stored/moments.hpp"

#include "viewer/stored/format1/moment.hpp"
#include "viewer/stored/job_fields.hpp"

namespace jobtop {

std::string encode_moment(const JobState& state, const std::vector<ProcessStacks>& stacks,
                          std::string (*text_filter)(std::string_view)) {
  OutputArchive archive;
  archive.text_filter = text_filter;
  archive.record(state, stacks);
  std::string bytes;
  append_word(bytes, static_cast<std::uint32_t>(archive.bytes.size()));
  return bytes + archive.bytes;
}

std::optional<std::vector<Moment>> decode_moments(std::string_view bytes, std::uint32_t format) try {
  std::vector<Moment> moments;
  for (InputArchive all(bytes); !all.at_end();) {
    const auto stored = all.take(word_at(all.take(4), 0));
    auto& moment = moments.emplace_back();
    if (format == 1) {
      moment = format1::read_moment(stored);
    } else {
      InputArchive(stored).record(moment.state, moment.stacks);
    }
  }
  return moments;
} catch (const cereal::Exception&) {
  return std::nullopt;
}

}  // namespace jobtop
