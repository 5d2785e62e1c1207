// The names and lines of a JVM's methods.
#pragma once

#include <map>
#include <string>

#include "collector/stacks/interpreters/hotspot_tables.hpp"
#include "collector/stacks/interpreters/process_memory.hpp"
#include "common/model/stack.hpp"

namespace jobtop {

// HotSpot's numbers of one to five bytes, as its debug information has them.
class HotspotNumbers {
 public:
  // From Java 20 on, no byte of a number is 0.
  HotspotNumbers(std::string_view bytes, int java_version) : rest_(bytes), least_byte_(java_version >= 20 ? 1 : 0) {}

  // All give 0 at the end.
  std::uint8_t take_byte();
  std::uint32_t take_unsigned();
  std::int64_t take_signed();

 private:
  std::string_view rest_;
  std::uint32_t least_byte_;
};

// The line of the instruction at `index` of a method's bytecode; 0 if its table has none.
std::uint32_t java_line(HotspotNumbers table, std::uint32_t index);

struct JavaMethod {
  // Without a line.
  Frame frame;
  AddressRange bytecode;
  std::string lines;
};

class JavaMethods {
 public:
  JavaMethods(const ProcessMemory& memory, const HotspotTables& tables) : memory_(memory), tables_(tables) {}

  // Null if no method lies there.
  const JavaMethod* at(Address method);

 private:
  std::string symbol_at(Address symbol) const;

  const ProcessMemory& memory_;
  const HotspotTables& tables_;
  std::map<Address, JavaMethod> methods_;
};

}  // namespace jobtop
