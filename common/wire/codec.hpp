// Messages as bytes. Decoding gives nothing for malformed input.
#pragma once

#include "common/wire/messages.hpp"

namespace jobtop {

std::string encode_message(const Message& message);
std::optional<Message> decode_message(std::string_view bytes);

std::uint32_t checksum(std::string_view bytes);
// Four bytes, least significant first.
void append_word(std::string& bytes, std::uint32_t word);
std::uint32_t word_at(std::string_view bytes, std::size_t offset);

}  // namespace jobtop
