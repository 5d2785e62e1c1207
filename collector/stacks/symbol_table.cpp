#include "collector/stacks/symbol_table.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "common/base/units.hpp"

namespace jobtop {
namespace {

// Fewer where the file ends.
template <class Values>
void read_values(int descriptor, std::uint64_t offset, std::size_t count, Values& values) {
  values.resize(count);
  const auto bytes = pread(descriptor, values.data(), count * sizeof values[0], static_cast<off_t>(offset));
  values.resize(static_cast<std::size_t>(std::max<ssize_t>(bytes, 0)) / sizeof values[0]);
}

}  // namespace

SymbolTable::SymbolTable(int descriptor) : descriptor_(descriptor) {
  std::vector<Elf64_Ehdr> header;
  read_values(descriptor, 0, 1, header);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_ident[EI_CLASS] != ELFCLASS64) {
    return;
  }
  read_values(descriptor, header[0].e_shoff, header[0].e_shnum, sections_);
}

const Elf64_Shdr* SymbolTable::table(Which which) const {
  const Elf64_Shdr* found = nullptr;
  for (const auto& section : sections_) {
    if (section.sh_link >= sections_.size()) continue;
    if (section.sh_type == SHT_SYMTAB && which == Which::kAll) return &section;
    if (section.sh_type == SHT_DYNSYM) found = &section;
  }
  return found;
}

std::size_t SymbolTable::count(Which which) const {
  return table(which) == nullptr ? 0 : table(which)->sh_size / sizeof(Elf64_Sym);
}

void SymbolTable::for_each(Which which, const std::function<void(const Symbol&)>& visit) const {
  constexpr std::size_t kAtOnce = 2048;
  const auto* section = table(which);
  std::vector<Elf64_Sym> entries;
  for (std::size_t first = 0; first < count(which); first += kAtOnce) {
    read_values(descriptor_, section->sh_offset + first * sizeof(Elf64_Sym), std::min(kAtOnce, count(which) - first),
                entries);
    if (entries.empty()) return;
    for (const auto& entry : entries) {
      const auto type = ELF64_ST_TYPE(entry.st_info);
      const auto binding = ELF64_ST_BIND(entry.st_info);
      if (entry.st_shndx >= sections_.size() || type == STT_TLS || type == STT_SECTION) continue;
      const auto& home = sections_[entry.st_shndx];
      visit({.address = entry.st_value,
             .file_offset = entry.st_value - home.sh_addr + home.sh_offset,
             .size = entry.st_size,
             .is_function = type != STT_OBJECT,
             .is_defined = entry.st_shndx != SHN_UNDEF,
             .precedence = binding == STB_LOCAL  ? 0
                           : binding == STB_WEAK ? 1
                                                 : 2,
             .name_offset = sections_[section->sh_link].sh_offset + entry.st_name});
    }
  }
}

std::string_view SymbolTable::name_of(const Symbol& symbol) {
  // Names mostly lie in the order of their symbols, so one read serves many.
  constexpr std::size_t kWindowBytes = 8 * kKiB;
  const auto into = symbol.name_offset - names_offset_;
  if (into >= names_.size() || names_.find('\0', into) == std::string::npos) {
    read_values(descriptor_, names_offset_ = symbol.name_offset, kWindowBytes, names_);
  }
  return &names_[symbol.name_offset - names_offset_];
}

std::map<Address, std::string> SymbolTable::name_functions(const std::vector<Address>& sorted, Address Symbol::*start) {
  std::map<Address, Symbol> holders;
  for_each(Which::kAll, [&](const Symbol& symbol) {
    if (!symbol.is_function || !symbol.is_defined) return;
    for (auto held = std::lower_bound(sorted.begin(), sorted.end(), symbol.*start);
         held != sorted.end() && *held - symbol.*start < symbol.size; ++held) {
      auto& best = holders.try_emplace(*held, symbol).first->second;
      if (std::pair(symbol.*start, symbol.precedence) > std::pair(best.*start, best.precedence)) best = symbol;
    }
  });
  std::map<Address, std::string> names;
  for (const auto& [address, symbol] : holders) names[address] = name_of(symbol);
  return names;
}

}  // namespace jobtop
