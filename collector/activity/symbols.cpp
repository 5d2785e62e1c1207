#include "collector/activity/symbols.hpp"

#include <fcntl.h>
#include <gelf.h>
#include <memory>

#include "collector/kernel/kernel.hpp"

namespace jobtop {

std::string path_of_mapping(Pid pid, const Mapping& mapping) {
  auto program = process_path(pid, "exe");
  if (mapping.inode == 0) return "";
  if (Kernel().link_target(program) == mapping.path + (mapping.is_deleted ? " (deleted)" : "")) return program;
  return mapping.is_deleted ? "" : process_path(pid, "root") + mapping.path;
}

void for_each_function(const std::string& path, const std::function<void(std::string_view, AddressRange)>& visit) {
  elf_version(EV_CURRENT);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), &elf_end);
  for (auto* section = elf_nextscn(elf.get(), nullptr); section != nullptr; section = elf_nextscn(elf.get(), section)) {
    GElf_Shdr table;
    if (gelf_getshdr(section, &table) == nullptr || (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM)) {
      continue;
    }
    auto* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
      const char* name =
          GELF_ST_TYPE(symbol.st_info) == STT_FUNC ? elf_strptr(elf.get(), table.sh_link, symbol.st_name) : nullptr;
      GElf_Shdr home;
      if (name == nullptr || gelf_getshdr(elf_getscn(elf.get(), symbol.st_shndx), &home) == nullptr) continue;
      const auto start = symbol.st_value - home.sh_addr + home.sh_offset;
      visit(name, symbol.st_shndx == SHN_UNDEF ? AddressRange() : AddressRange{start, start + symbol.st_size});
    }
  }
}

}  // namespace jobtop
