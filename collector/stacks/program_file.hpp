// One program or library, through libdw: its code, unwind tables, symbols and source lines. Addresses count from where
// it is loaded, so all processes that map it share what has been read.
#pragma once

#include <elfutils/libdwfl.h>

#include <map>
#include <set>

#include "collector/stacks/machine.hpp"
#include "common/model/stack.hpp"
#include "common/system/files.hpp"

namespace jobtop {

using DwarfExpression = std::vector<Dwarf_Op>;

// How to get from the registers at one instruction to those of its caller.
struct CallFrameRule {
  // The canonical frame address, which is the caller's stack pointer.
  DwarfExpression frame_address;
  // Only of registers that the function has changed.
  std::map<unsigned, DwarfExpression> saved;
  unsigned return_column = 0;
  bool is_outermost = false;
  bool is_signal_frame = false;
};

struct AddressRange {
  Address start = 0;
  Address end = 0;
  bool contains(Address address) const { return start <= address && address < end; }
};

class ProgramFile {
 public:
  struct Source {
    // As the process names it.
    std::string path;
    // Either the open file and the path that opened it, or its image as copied from a process's memory.
    Descriptor file;
    std::string opened_path;
    std::string image;
    Address loaded_at = 0;
    // Compressed debug information that would unpack to more is not read.
    Bytes most_unpacked_bytes = 0;
  };
  explicit ProgramFile(Source source);
  ProgramFile(const ProgramFile&) = delete;
  ProgramFile& operator=(const ProgramFile&) = delete;
  ~ProgramFile();

  // Shorter, or empty, where the file holds less.
  std::string_view code(Address offset, std::size_t length) const;
  // Null where there are no unwind tables.
  const CallFrameRule* rule_at(Address offset);
  // By the unwind tables, which a stripped file has too.
  std::optional<AddressRange> function_at(Address offset) const;
  // Each pass over the symbols names all that have been announced, so those should come first.
  void announce(Address offset);
  const Frame& frame_at(Address offset);

  // The compiler and its options, as the debug information has them; empty without that.
  std::string compiler_at(Address offset);

  // Those of `names` that it exports. They are looked up once, so `names` must not change.
  const std::map<std::string, AddressRange>& exports(std::initializer_list<std::string_view> names);
  // Takes the pages that have been read out of our resident memory. The kernel keeps them cached.
  void release_pages() const;

 private:
  static int give_elf(Dwfl_Module* module, void** self, const char* name, Dwarf_Addr base, char** path, Elf** elf);
  static int find_debug_file(Dwfl_Module* module, void** self, const char* name, Dwarf_Addr base, const char* path,
                             const char* link, GElf_Word crc, char** found);
  bool may_read_debug_information(Elf* elf) const;
  bool has_room_for_lines() const;
  void name_announced();

  Source source_;
  Elf* elf_ = nullptr;
  Dwfl* session_ = nullptr;
  Dwfl_Module* module_ = nullptr;
  std::vector<GElf_Phdr> segments_;
  Address first_address_ = 0;
  std::optional<Address> unwind_index_;
  bool reads_debug_information_ = false;
  bool has_packed_sections_ = false;
  std::map<Address, std::optional<CallFrameRule>> rules_;
  std::map<Address, Frame> frames_;
  std::set<Address> announced_;
  std::optional<std::map<std::string, AddressRange>> exports_;
};

// C++ and gfortran's names as their authors wrote them, without parameters.
std::string demangle(const std::string& symbol);

}  // namespace jobtop
