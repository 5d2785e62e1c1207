// The symbols of an ELF file, read in one pass through a small buffer. PyTorch's take a hundred megabytes, and the job
// would pay for mapping or sorting them. Reading a file can block.
#pragma once

#include <elf.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "collector/stacks/machine.hpp"

namespace jobtop {

struct Symbol {
  // As the file was linked, and as mappings count it. One that is only imported has neither.
  Address address = 0;
  Address file_offset = 0;
  std::uint64_t size = 0;
  bool is_function = false;
  bool is_defined = false;
  // Of several names for one address, the highest is the usual one.
  int precedence = 0;
  std::uint64_t name_offset = 0;
};

class SymbolTable {
 public:
  enum class Which : std::uint8_t { kExported, kAll };

  // The descriptor must outlive it. A file that is no 64-bit ELF has no symbols.
  explicit SymbolTable(int descriptor);

  // How many for_each would read. A stripped file has only those that it exports and imports.
  std::size_t count(Which which) const;
  bool is_stripped() const { return table(Which::kAll) == table(Which::kExported); }
  void for_each(Which which, const std::function<void(const Symbol&)>& visit) const;
  // The functions that hold `sorted` addresses, which count as `start` does. Only their names are read.
  std::map<Address, std::string> name_functions(const std::vector<Address>& sorted, Address Symbol::*start);
  // Valid until the next call. A very long name is cut.
  std::string_view name_of(const Symbol& symbol);

 private:
  const Elf64_Shdr* table(Which which) const;

  int descriptor_;
  std::vector<Elf64_Shdr> sections_;
  std::string names_;
  std::uint64_t names_offset_ = 0;
};

}  // namespace jobtop
