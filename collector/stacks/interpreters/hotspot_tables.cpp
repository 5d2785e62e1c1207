#include "collector/stacks/interpreters/hotspot_tables.hpp"

#include "collector/stacks/interpreters/process_memory.hpp"

namespace jobtop {

HotspotTables::HotspotTables(AddressSpace& space, const Mapping& library) {
  constexpr std::size_t kMostEntries = 5000;
  constexpr std::size_t kMostEntryBytes = 256;
  constexpr std::size_t kMostNameBytes = 100;
  auto exports = space.exports_of(
      library,
      {"gHotSpotVMStructs", "gHotSpotVMStructEntryArrayStride", "gHotSpotVMStructEntryTypeNameOffset",
       "gHotSpotVMStructEntryFieldNameOffset", "gHotSpotVMStructEntryIsStaticOffset",
       "gHotSpotVMStructEntryOffsetOffset", "gHotSpotVMStructEntryAddressOffset", "gHotSpotVMTypes",
       "gHotSpotVMTypeEntryArrayStride", "gHotSpotVMTypeEntryTypeNameOffset", "gHotSpotVMTypeEntrySizeOffset"});
  const ProcessMemory memory(space.tid());
  const auto value = [&](const std::string& name) { return memory.at(exports["gHotSpotVM" + name].start); };
  const auto text_at = [&](Address address) {
    const auto bytes = space.constant_data(library, address, kMostNameBytes);
    return std::string(bytes.substr(0, bytes.find('\0')));
  };
  // Calls `visit` with each entry and the name of its type.
  const auto for_each = [&](const std::string& table, auto visit) {
    const auto stride = std::min<std::size_t>(value(table + "EntryArrayStride"), kMostEntryBytes);
    const auto name = value(table + "EntryTypeNameOffset");
    const auto first = value(table + "s");
    for (std::size_t index = 0; index < kMostEntries; ++index) {
      const auto entry = memory.read(first + index * stride, stride);
      if (field_of(entry, name) == 0) return;
      visit(entry, text_at(field_of(entry, name)));
    }
  };
  for_each("Struct", [&, name = value("StructEntryFieldNameOffset"), is_static = value("StructEntryIsStaticOffset"),
                      address = value("StructEntryAddressOffset"),
                      offset = value("StructEntryOffsetOffset")](auto& entry, const std::string& type) {
    values_[type + "::" + text_at(field_of(entry, name))] =
        field_of(entry, field_of<int>(entry, is_static) != 0 ? address : offset);
  });
  for_each("Type", [&, size = value("TypeEntrySizeOffset")](auto& entry, const std::string& type) {
    values_[type] = field_of(entry, size);
  });
}

Address HotspotTables::operator()(std::string_view name, std::string_view other_name) const {
  const auto found = values_.find(has(name) ? name : other_name);
  return found == values_.end() ? 0 : found->second;
}

}  // namespace jobtop
