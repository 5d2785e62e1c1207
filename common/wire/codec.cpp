#include "common/wire/codec.hpp"

#include <zlib.h>

#include <boost/endian/conversion.hpp>
#include <boost/mp11/algorithm.hpp>

#include "common/wire/model_fields.hpp"

namespace jobtop {

// A change to these lists needs a new kWireVersion.

template <class Coder>
void fields(Coder& coder, Configure& configure) {
  auto& scope = configure.scope;
  auto& facts = configure.facts;
  coder(choice(scope.kind, ScopeKind::kTree), scope.job_ids, scope.root, scope.name_pattern, scope.variables,
        configure.interval, configure.orphan_seconds, facts.elapsed, facts.time_left, facts.node_count,
        configure.detailed, configure.detailed_nodes, configure.viewed, configure.thresholds.silenced);
  for (const auto& field : kThresholdFields) coder(configure.thresholds.*field.member);
}

template <class Coder>
void fields(Coder& coder, ThreadMask& mask) {
  coder(mask.tid, mask.cpus);
}

template <class Coder>
void fields(Coder& coder, Binding& binding) {
  coder(binding.process, binding.cpus, binding.threads);
}

template <class Coder>
void fields(Coder& coder, StacksRequest& request) {
  coder(request.id, request.all_threads);
}

template <class Coder>
void fields(Coder& coder, SignalRequest& request) {
  coder(request.id, request.node, request.processes, request.signal);
}

template <class Coder>
void fields(Coder& coder, RebindRequest& request) {
  coder(request.id, request.node, request.bindings);
}

template <class Coder>
void fields(Coder& coder, Hello& hello) {
  coder(hello.executable);
}

template <class Coder>
void fields(Coder& coder, Sample& sample) {
  coder(sample.sequence, sample.report);
}

template <class Coder>
void fields(Coder& coder, Exits& exits) {
  coder(exits.exits);
}

template <class Coder>
void fields(Coder& coder, StacksReply& reply) {
  coder(reply.id, reply.processes);
}

template <class Coder>
void fields(Coder& coder, ActionReply& reply) {
  coder(reply.id, reply.problems, reply.previous);
}

template <class Coder>
void fields(Coder& coder, Goodbye& goodbye) {
  coder(choice(goodbye.why, Parting::kFailed), goodbye.text);
}

template <class Coder>
void fields(Coder& coder, TerminalSize& size) {
  coder(size.rows, size.columns);
}

template <class Coder>
void fields(Coder& coder, RelayStart& start) {
  coder(choice(start.mode, RelayMode::kGdbServer), start.command, start.directory, start.debuggee, start.terminal_type,
        start.size, start.orphan_seconds);
}

template <class Coder>
void fields(Coder& coder, RelayData& data) {
  coder(data.bytes, data.is_stderr, data.ends_input);
}

template <class Coder>
void fields(Coder& coder, RelayEnd& end) {
  coder(end.status, end.problem);
}

std::string encode_message(const Message& message) {
  Writer writer;
  writer(message.node, message.body.index());
  std::visit([&](const auto& body) { writer(body); }, message.body);
  return writer.bytes();
}

std::optional<Message> decode_message(std::string bytes) {
  try {
    Reader reader(std::move(bytes));
    Message message;
    std::size_t kind = 0;
    reader(message.node, kind);
    Reader::require(kind < std::variant_size_v<Body>);
    boost::mp11::mp_with_index<std::variant_size_v<Body>>(
        kind, [&](auto index) { reader(message.body.emplace<decltype(index)::value>()); });
    Reader::require(reader.at_end());
    return message;
  } catch (const cereal::Exception&) {
    return std::nullopt;
  }
}

std::string encode_moment(const JobState& state, const std::vector<ProcessStacks>& stacks) {
  Writer writer;
  writer(state, stacks);
  const auto body = writer.bytes();
  std::string bytes;
  append_word(bytes, static_cast<std::uint32_t>(body.size()));
  return bytes + body;
}

std::optional<std::vector<Moment>> decode_moments(std::string_view bytes) {
  std::vector<Moment> moments;
  try {
    while (!bytes.empty()) {
      Reader::require(bytes.size() >= 4 && word_at(bytes, 0) <= bytes.size() - 4);
      const std::size_t length = word_at(bytes, 0);
      Reader reader{std::string(bytes.substr(4, length))};
      auto& moment = moments.emplace_back();
      reader(moment.state, moment.stacks);
      bytes.remove_prefix(4 + length);
    }
  } catch (const cereal::Exception&) {
    return std::nullopt;
  }
  return moments;
}

std::uint32_t checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

void append_word(std::string& bytes, std::uint32_t word) {
  bytes.resize(bytes.size() + 4);
  boost::endian::store_little_u32(reinterpret_cast<unsigned char*>(&bytes[bytes.size() - 4]), word);
}

std::uint32_t word_at(std::string_view bytes, std::size_t offset) {
  return boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(&bytes[offset]));
}

}  // namespace jobtop
