// Messages and recorded moments as bytes. Decoding gives nothing for malformed input.
#pragma once

#include "common/model/job.hpp"
#include "common/wire/messages.hpp"

namespace jobtop {

std::string encode_message(const Message& message);
std::optional<Message> decode_message(std::string_view bytes);

// Of recordings. A new field does not change it.
inline constexpr std::uint32_t kFormatVersion = 2;

// What a recording holds for one instant.
struct Moment {
  JobState state;
  // Present if stacks were taken then.
  std::vector<ProcessStacks> stacks;
};

std::string encode_moment(const JobState& state, const std::vector<ProcessStacks>& stacks);
// `bytes` holds any number of encoded moments, one after another.
std::optional<std::vector<Moment>> decode_moments(std::string_view bytes, std::uint32_t format = kFormatVersion);

std::uint32_t checksum(std::string_view bytes);
// Four bytes, least significant first.
void append_word(std::string& bytes, std::uint32_t word);
std::uint32_t word_at(std::string_view bytes, std::size_t offset);

}  // namespace jobtop
