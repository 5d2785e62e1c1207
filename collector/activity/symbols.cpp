#include "collector/activity/symbols.hpp"

#include <fcntl.h>
#include <memory>

#include "collector/kernel/kernel.hpp"
#include "collector/stacks/symbol_table.hpp"

namespace jobtop {

Descriptor open_mapping(const Kernel& kernel, Pid pid, const Mapping& mapping) {
  const auto program = process_path(pid, "exe");
  if (mapping.inode == 0) return {};
  if (kernel.link_target(program) == mapping.path + (mapping.is_deleted ? " (deleted)" : "")) {
    return kernel.open_file(program);
  }
  return mapping.is_deleted ? Descriptor() : kernel.open_file(process_path(pid, "root") + mapping.path);
}

void for_each_function(const Descriptor& file, const std::function<void(std::string_view, AddressRange)>& visit,
                       SymbolTable::Which which) {
  SymbolTable table(file.get());
  table.for_each(which, [&](const Symbol& symbol) {
    if (!symbol.is_function) return;
    const auto name = table.name_of(symbol);
    visit(name.substr(0, name.find('@')),
          symbol.is_defined ? AddressRange{symbol.file_offset, symbol.file_offset + symbol.size} : AddressRange());
  });
}

std::map<Address, std::string> name_places(const Descriptor& file, const std::set<Address>& places) {
  return SymbolTable(file.get()).name_functions({places.begin(), places.end()}, &Symbol::file_offset);
}

}  // namespace jobtop
