#include "collector/stacks/interpreters/java_code.hpp"

#include <algorithm>

#include "collector/stacks/interpreters/java_methods.hpp"

namespace jobtop {

JavaCode::JavaCode(const ProcessMemory& memory, const HotspotTables& tables, int java_version)
    : memory_(memory), tables_(tables), version_(java_version) {
  constexpr Address kMostHeaps = 8;
  const auto list = memory.at(tables("CodeCache::_heaps"));
  const auto count = memory.at<std::uint32_t>(list + tables("GrowableArrayBase::_len", "GenericGrowableArray::_len"));
  for (Address index = 0; index < std::min<Address>(count, kMostHeaps); ++index) {
    const auto heap = memory.at(memory.at(list + tables("GrowableArray<int>::_data")) + index * sizeof(Address));
    const auto room = heap + tables("CodeHeap::_memory");
    heaps_.push_back({{memory.at(room + tables("VirtualSpace::_low_boundary")),
                       memory.at(room + tables("VirtualSpace::_high_boundary"))},
                      memory.at(heap + tables("CodeHeap::_segmap") + tables("VirtualSpace::_low")),
                      memory.at<unsigned>(heap + tables("CodeHeap::_log2_segment_size")) % 32});
  }
}

bool JavaCode::covers(Address address) const {
  return std::any_of(heaps_.begin(), heaps_.end(), [&](auto& heap) { return heap.range.contains(address); });
}

// A byte for each segment says how many segments back to go on looking for the start of its block.
const CodeBlob* JavaCode::blob_at(Address address) {
  constexpr std::uint8_t kFree = 255;
  const auto heap =
      std::find_if(heaps_.begin(), heaps_.end(), [&](auto& held) { return held.range.contains(address); });
  if (heap == heaps_.end()) return nullptr;
  auto segment = (address - heap->range.start) >> heap->segment_bits;
  while (const auto back = memory_.at<std::uint8_t>(heap->segment_map + segment)) {
    if (back == kFree || back > segment) return nullptr;
    segment -= back;
  }
  const auto start = heap->range.start + (segment << heap->segment_bits) + tables_("HeapBlock");
  const auto [entry, is_new] = blobs_.try_emplace({start, memory_.at<int>(start + tables_("nmethod::_compile_id"))});
  if (is_new) entry->second = read_blob(start);
  return entry->second.code != 0 ? &entry->second : nullptr;
}

CodeBlob JavaCode::read_blob(Address address) const {
  const auto header = memory_.read(address, std::min<Address>(tables_("nmethod"), kKiB));
  const auto name_bytes = memory_.read(field_of(header, tables_("CodeBlob::_name")), 16);
  const auto name = name_bytes.substr(0, name_bytes.find('\0'));
  if (name.empty()) return {};
  CodeBlob blob{name == "Interpreter"       ? CodeBlob::Kind::kInterpreter
                : name.ends_with("nmethod") ? CodeBlob::Kind::kMethod
                                            : CodeBlob::Kind::kStub};
  blob.code = tables_.has("CodeBlob::_code_begin")
                  ? field_of(header, tables_("CodeBlob::_code_begin"))
                  : address + field_of<std::uint32_t>(header, tables_("CodeBlob::_code_offset"));
  // From Java 23 on it has only 16 bits, and it always fits in them.
  blob.frame_is_whole_at = blob.code + field_of<std::uint16_t>(header, tables_("CodeBlob::_frame_complete_offset"));
  blob.frame_bytes =
      static_cast<Address>(std::max(0, field_of<int>(header, tables_("CodeBlob::_frame_size")))) * sizeof(Address);
  if (blob.kind == CodeBlob::Kind::kMethod) read_debug_information(address, header, blob);
  return blob;
}

void JavaCode::read_debug_information(Address address, std::string_view header, CodeBlob& blob) const {
  constexpr std::size_t kMostPointBytes = 256 * kKiB;
  const auto pointer = [&](std::string_view name) { return field_of(header, tables_(name)); };
  const auto offset = [&](std::string_view name) { return Address{field_of<std::uint32_t>(header, tables_(name))}; };
  blob.method = field_of(header, tables_("nmethod::_method", "CompiledMethod::_method"));
  // Java 23 has moved what never changes out of the blob, and Java 25 the metadata too.
  const bool is_apart = tables_.has("nmethod::_immutable_data");
  const auto base = is_apart ? pointer("nmethod::_immutable_data") : address;
  blob.scopes =
      is_apart ? base + offset("nmethod::_scopes_data_offset") : pointer("CompiledMethod::_scopes_data_begin");
  blob.metadata = tables_.has("CodeBlob::_mutable_data")
                      ? pointer("CodeBlob::_mutable_data") + offset("CodeBlob::_relocation_size")
                  : is_apart ? address + offset("CodeBlob::_data_offset") +
                                   field_of<std::uint16_t>(header, tables_("nmethod::_metadata_offset"))
                             : address + offset("nmethod::_metadata_offset");
  const auto first = offset("nmethod::_scopes_pcs_offset");
  const auto end = offset(is_apart ? "nmethod::_scopes_data_offset" : "nmethod::_dependencies_offset");
  const auto points = memory_.read(base + first, std::min<std::size_t>(saturating_sub(end, first), kMostPointBytes));
  for (std::size_t at = 0; at < points.size(); at += std::max<Address>(tables_("PcDesc"), 1)) {
    const auto scope = field_of<std::uint32_t>(points, at + tables_("PcDesc::_scope_decode_offset"));
    if (scope != 0) blob.points[field_of<int>(points, at + tables_("PcDesc::_pc_offset"))] = scope;
  }
}

// Each scope has its caller's offset, its method's number from 1, and its place in the bytecode from 1.
std::vector<JavaScope> JavaCode::decode_scopes(const CodeBlob& blob, std::uint32_t offset) const {
  constexpr std::size_t kMostScopes = 64;
  constexpr std::size_t kScopeBytes = 15;
  std::vector<JavaScope> scopes;
  while (offset != 0 && scopes.size() < kMostScopes) {
    const auto bytes = memory_.read(blob.scopes + offset, kScopeBytes);
    HotspotNumbers numbers(bytes, version_);
    offset = numbers.take_unsigned();
    const auto method = memory_.at(blob.metadata + (Address{numbers.take_unsigned()} - 1) * sizeof(Address));
    scopes.insert(scopes.begin(), {method, std::max(numbers.take_unsigned(), 1U) - 1});
  }
  return !scopes.empty() && scopes.front().method == blob.method ? scopes : std::vector<JavaScope>();
}

std::vector<JavaScope> JavaCode::scopes_at(const CodeBlob& blob, Address address) const {
  const auto offset = static_cast<std::int64_t>(address - blob.code);
  const auto next = blob.points.lower_bound(offset);
  auto scopes = next == blob.points.end() ? std::vector<JavaScope>() : decode_scopes(blob, next->second);
  if (scopes.empty() || (next->first != offset && next == blob.points.begin())) return {{blob.method}};
  if (next->first == offset) return scopes;
  const auto before = decode_scopes(blob, std::prev(next)->second);
  std::size_t same = 0;
  while (same + 1 < std::min(scopes.size(), before.size()) && scopes[same].index == before[same].index &&
         scopes[same + 1].method == before[same + 1].method) {
    ++same;
  }
  scopes.resize(same + 1);
  before.size() > same ? void(scopes.back().other_index = before[same].index) : scopes.back().index.reset();
  return scopes;
}

}  // namespace jobtop
