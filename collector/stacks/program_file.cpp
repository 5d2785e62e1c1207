#include "collector/stacks/program_file.hpp"

#include <cxxabi.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <dwarf.h>
#include <cstring>

#include "collector/kernel/proc_files.hpp"
#include "collector/stacks/symbol_table.hpp"
#include "common/base/strings.hpp"
#include "common/model/language.hpp"
#include "common/model/runtimes.hpp"

namespace jobtop {
namespace {

Bytes unpacked_debug_bytes(Elf* elf) {
  Bytes bytes = 0;
  for (auto* section = elf_nextscn(elf, nullptr); section != nullptr; section = elf_nextscn(elf, section)) {
    GElf_Shdr header;
    GElf_Chdr packing;
    if (gelf_getshdr(section, &header) != nullptr && (header.sh_flags & SHF_COMPRESSED) != 0 &&
        gelf_getchdr(section, &packing) != nullptr) {
      bytes += packing.ch_size;
    }
  }
  return bytes;
}

std::optional<CallFrameRule> read_rule(Dwarf_CFI* tables, Dwarf_Addr address) {
  Dwarf_Frame* frame = nullptr;
  if (tables == nullptr || dwarf_cfi_addrframe(tables, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, &std::free);
  CallFrameRule rule;
  rule.return_column = static_cast<unsigned>(dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal_frame));
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame, &operations, &count) != 0) return std::nullopt;
  rule.frame_address.assign(operations, operations + count);
  for (unsigned number = 0; number < Registers().values.size(); ++number) {
    std::array<Dwarf_Op, 3> room{};
    if (dwarf_frame_register(frame, static_cast<int>(number), room.data(), &operations, &count) != 0) continue;
    if (count > 0) rule.saved[number].assign(operations, operations + count);
    // No operations mean "unchanged" if they are null, and "undefined" otherwise.
    if (number == rule.return_column) rule.is_outermost = count == 0 && operations != nullptr;
  }
  return rule;
}

}  // namespace

std::string demangle(const std::string& symbol) {
  auto name = symbol.substr(0, symbol.find_first_of("@."));
  if (const auto at = name.find("_MOD_"); name.starts_with("__") && at != std::string::npos) {
    return fmt::format("{}::{}", name.substr(2, at - 2), name.substr(at + 5));
  }
  const std::unique_ptr<char, decltype(&std::free)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr, &std::free);
  if (!plain) return name;
  name = plain.get();
  int depth = 0;
  for (auto index = name.rfind(')'); index != std::string::npos && index > 0; --index) {
    depth += name[index] == ')' ? 1 : name[index] == '(' ? -1 : 0;
    if (depth == 0) return name.substr(0, index);
  }
  return name;
}

ProgramFile::ProgramFile(Source source) : source_(std::move(source)) {
  static const Dwfl_Callbacks callbacks{give_elf, find_debug_file, nullptr, nullptr};
  elf_version(EV_CURRENT);
  elf_ = source_.file ? elf_begin(source_.file.get(), ELF_C_READ_MMAP_PRIVATE, nullptr)
                      : elf_memory(source_.image.data(), source_.image.size());
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf_, index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_LOAD) segments_.push_back(segment);
    if (segment.p_type == PT_GNU_EH_FRAME) unwind_index_ = segment.p_vaddr;
  }
  session_ = segments_.empty() ? nullptr : dwfl_begin(&callbacks);
  if (session_ == nullptr) return;
  first_address_ = segments_.front().p_vaddr - segments_.front().p_offset;
  reads_debug_information_ = may_read_debug_information(elf_);
  has_packed_sections_ = unpacked_debug_bytes(elf_) > 0;
  const auto span = segments_.back().p_vaddr + segments_.back().p_memsz - first_address_;
  module_ = dwfl_report_module(session_, source_.path.c_str(), source_.loaded_at, source_.loaded_at + span);
  dwfl_report_end(session_, nullptr, nullptr);
  void** self = nullptr;
  if (dwfl_module_info(module_, &self, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) != nullptr) *self = this;
}

ProgramFile::~ProgramFile() {
  dwfl_end(session_);
  elf_end(elf_);
}

bool ProgramFile::may_read_debug_information(Elf* elf) const {
  return unpacked_debug_bytes(elf) <= source_.most_unpacked_bytes;
}

int ProgramFile::give_elf(Dwfl_Module* /*module*/, void** self, const char* /*name*/, Dwarf_Addr /*base*/, char** path,
                          Elf** elf) {
  auto& file = *static_cast<ProgramFile*>(*self);
  // libdw ends this one. libelf counts further references only to what it has mapped itself.
  *elf = file.source_.file ? elf_begin(-1, ELF_C_READ_MMAP_PRIVATE, file.elf_)
                           : elf_memory(file.source_.image.data(), file.source_.image.size());
  if (file.source_.file) *path = strdup(file.source_.opened_path.c_str());
  return -1;
}

// The system's debug files are large and compressed, and the job would pay for unpacking them.
int ProgramFile::find_debug_file(Dwfl_Module* module, void** self, const char* name, Dwarf_Addr base, const char* path,
                                 const char* link, GElf_Word crc, char** found) {
  const auto& file = *static_cast<ProgramFile*>(*self);
  if (path == nullptr || file.source_.path.starts_with("/usr/lib") || file.source_.path.starts_with("/lib")) return -1;
  // The standard search ends by loading a client for servers on the network, with curl and its thirty libraries.
  unsetenv("DEBUGINFOD_URLS");
  const auto search = link != nullptr ? dwfl_standard_find_debuginfo : dwfl_build_id_find_debuginfo;
  Descriptor debug_file(search(module, self, name, base, path, link, crc, found));
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(debug_file.get(), ELF_C_READ_MMAP, nullptr), &elf_end);
  if (file.may_read_debug_information(elf.get())) return debug_file.release();
  std::free(std::exchange(*found, nullptr));
  return -1;
}

std::string_view ProgramFile::code(Address offset, std::size_t length) const {
  std::size_t size = 0;
  const char* bytes = elf_rawfile(elf_, &size);
  for (const auto& segment : segments_) {
    const auto into = offset + first_address_ - segment.p_vaddr;
    if (into >= segment.p_filesz || segment.p_offset + into > size || bytes == nullptr) continue;
    return std::string_view(bytes, size).substr(segment.p_offset + into, std::min(length, segment.p_filesz - into));
  }
  return {};
}

const CallFrameRule* ProgramFile::rule_at(Address offset) {
  const auto [entry, is_new] = rules_.try_emplace(offset);
  auto& rule = entry->second;
  if (is_new && module_ != nullptr) {
    Dwarf_Addr bias = 0;
    auto* tables = dwfl_module_eh_cfi(module_, &bias);
    rule = read_rule(tables, source_.loaded_at + offset - bias);
    if (!rule && reads_debug_information_) {
      tables = dwfl_module_dwarf_cfi(module_, &bias);
      rule = read_rule(tables, source_.loaded_at + offset - bias);
    }
  }
  return rule ? &*rule : nullptr;
}

// .eh_frame_hdr, in the one encoding that linkers write: 12 bytes, then a sorted table of where functions start.
std::optional<AddressRange> ProgramFile::function_at(Address offset) const {
  struct Entry {
    std::int32_t function;
    std::int32_t rules;
  };
  if (!unwind_index_) return std::nullopt;
  const auto index = *unwind_index_ - first_address_;
  const auto header = code(index, 12);
  if (header.size() < 12 || !header.starts_with("\x01\x1b\x03\x3b")) return std::nullopt;
  std::uint32_t count = 0;
  std::memcpy(&count, &header[8], sizeof count);
  const auto bytes = code(index + header.size(), count * sizeof(Entry));
  const std::span table(reinterpret_cast<const Entry*>(bytes.data()), bytes.size() / sizeof(Entry));
  const auto start_of = [&](const Entry& entry) { return index + static_cast<Address>(std::int64_t{entry.function}); };
  const auto next =
      std::partition_point(table.begin(), table.end(), [&](auto& entry) { return start_of(entry) <= offset; });
  if (next == table.begin()) return std::nullopt;
  return AddressRange{start_of(*(next - 1)),
                      next == table.end() ? offset + code(offset, kMiB).size() : start_of(*next)};
}

void ProgramFile::announce(Address offset) {
  if (!frames_.contains(offset)) announced_.insert(offset);
}

// libdw unpacks the table of lines of a whole source file to find one, and keeps it. An interpreter's take 60 MB, and
// say nothing about the program that it runs.
bool ProgramFile::has_room_for_lines() const {
  Kernel kernel;
  return reads_debug_information_ && language_of_file(base_name(source_.path)) == Language::kCompiled &&
         keyed_number(kernel.read("/proc/self/status").value_or(""), "RssAnon") < source_.most_unpacked_bytes / 2;
}

void ProgramFile::name_announced() {
  std::vector<Address> linked;
  for (const auto offset : announced_) linked.push_back(first_address_ + offset);
  SymbolTable table(source_.file.get());
  // libdw reads all symbols anew for each address, so it is asked only where it has others: in a separate debug file,
  // in .gnu_debugdata, or in an image from memory.
  const bool asks_libdw = module_ != nullptr && table.is_stripped() &&
                          dwfl_module_getsymtab(module_) > static_cast<int>(table.count(SymbolTable::Which::kAll));
  auto names = asks_libdw ? std::map<Address, std::string>() : table.name_functions(linked, &Symbol::address);
  for (const auto offset : std::exchange(announced_, {})) {
    auto& frame =
        frames_[offset] = {demangle(names[first_address_ + offset]), std::string(base_name(source_.path)), offset};
    if (module_ == nullptr) continue;
    const auto address = source_.loaded_at + offset;
    GElf_Sym symbol{};
    GElf_Off into = 0;
    // In a stripped library the nearest symbol may be another function's.
    const char* name =
        asks_libdw ? dwfl_module_addrinfo(module_, address, &into, &symbol, nullptr, nullptr, nullptr) : nullptr;
    if (name != nullptr && into < symbol.st_size) frame.function = demangle(name);
    int line = 0;
    auto* row = has_room_for_lines() ? dwfl_module_getsrc(module_, address) : nullptr;
    if (const char* file = row != nullptr ? dwfl_lineinfo(row, nullptr, &line, nullptr, nullptr, nullptr) : nullptr) {
      frame.file = base_name(file);
      frame.line = static_cast<std::uint32_t>(line);
    }
  }
  release_pages();
}

const Frame& ProgramFile::frame_at(Address offset) {
  announce(offset);
  if (announced_.contains(offset)) name_announced();
  return frames_[offset];
}

std::string ProgramFile::compiler_at(Address offset) {
  Dwarf_Addr bias = 0;
  Dwarf_Attribute attribute;
  auto* unit =
      frame_at(offset).file.empty() ? nullptr : dwfl_module_addrdie(module_, source_.loaded_at + offset, &bias);
  const char* compiler = unit != nullptr ? dwarf_formstring(dwarf_attr(unit, DW_AT_producer, &attribute)) : nullptr;
  return compiler != nullptr ? compiler : "";
}

const std::map<std::string, AddressRange>& ProgramFile::exports(std::initializer_list<std::string_view> names) {
  if (exports_) return *exports_;
  auto& found = exports_.emplace();
  SymbolTable table(source_.file.get());
  table.for_each(SymbolTable::Which::kExported, [&](const Symbol& symbol) {
    const auto name = symbol.is_defined ? table.name_of(symbol) : "";
    const auto start = symbol.address - first_address_;
    if (is_one_of(name, names)) found[std::string(name)] = {start, start + symbol.size};
  });
  return found;
}

void ProgramFile::release_pages() const {
  std::size_t size = 0;
  char* bytes = source_.file ? elf_rawfile(elf_, &size) : nullptr;
  // libelf writes to its private mapping only to unpack sections, and that must not be undone.
  if (bytes != nullptr && !has_packed_sections_) madvise(bytes, size, MADV_DONTNEED);
}

}  // namespace jobtop
