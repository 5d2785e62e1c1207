// The code that a JVM has generated: which piece holds an address, and which methods an address of it belongs to.
#pragma once

#include <map>
#include <vector>

#include "collector/stacks/interpreters/hotspot_tables.hpp"
#include "collector/stacks/interpreters/process_memory.hpp"

namespace jobtop {

// A method, and a place in its bytecode if that is known.
struct JavaScope {
  Address method = 0;
  std::optional<std::uint32_t> index;
  // Set if the place is only known to lie between these two.
  std::optional<std::uint32_t> other_index;
};

struct CodeBlob {
  enum class Kind : std::uint8_t { kStub, kInterpreter, kMethod };
  Kind kind = Kind::kStub;
  Address code = 0;
  // Before this address its frame is still being built.
  Address frame_is_whole_at = 0;
  Address frame_bytes = 0;
  // The rest is a method's.
  Address method = 0;
  Address scopes = 0;
  Address metadata = 0;
  // For each call and safepoint, by offset in the code: its innermost scope.
  std::map<std::int64_t, std::uint32_t> points;
};

class JavaCode {
 public:
  JavaCode(const ProcessMemory& memory, const HotspotTables& tables, int java_version);

  // Whether the address lies in the room that is kept for generated code.
  bool covers(Address address) const;

  // Null where no code lies.
  const CodeBlob* blob_at(Address address);

  // From the outermost in. Between two points, only what both agree on.
  std::vector<JavaScope> scopes_at(const CodeBlob& blob, Address address) const;

 private:
  struct Heap {
    AddressRange range;
    Address segment_map = 0;
    unsigned segment_bits = 0;
  };

  CodeBlob read_blob(Address address) const;
  void read_debug_information(Address address, std::string_view header, CodeBlob& blob) const;
  std::vector<JavaScope> decode_scopes(const CodeBlob& blob, std::uint32_t offset) const;

  const ProcessMemory& memory_;
  const HotspotTables& tables_;
  int version_;
  std::vector<Heap> heaps_;
  // By address and number of compilation, since the room of discarded code is used again.
  std::map<std::pair<Address, int>, CodeBlob> blobs_;
};

}  // namespace jobtop
