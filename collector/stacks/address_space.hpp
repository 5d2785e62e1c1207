// A process's memory and the files that it runs, read while it goes on.
#pragma once

#include "collector/stacks/program_file.hpp"

namespace jobtop {

// A line of /proc/PID/maps.
struct Mapping {
  AddressRange range;
  bool is_executable = false;
  Address file_offset = 0;
  // "DEVICE INODE"
  std::string file_id;
  std::uint64_t inode = 0;
  std::string path;
  // Unlinked or replaced since it was mapped.
  bool is_deleted = false;
};
std::vector<Mapping> parse_mappings(std::string_view maps);

// Ranks share their code, so only the first pays for reading it.
struct ProgramFiles {
  std::map<std::string, std::shared_ptr<ProgramFile>> by_id;
  // What one file may take of our memory.
  Bytes most_bytes = 0;
};

class Interpreter;

class AddressSpace {
 public:
  // Through `tid`, a thread that lives: /proc knows nothing of a main thread that has exited.
  AddressSpace(ProgramFiles& files, Pid pid, Pid tid);

  Pid pid() const { return pid_; }
  Pid tid() const { return tid_; }
  const std::vector<Mapping>& mappings() const { return mappings_; }

  // Shorter, or empty, where memory ends or may not be read.
  std::string read(Address address, std::size_t length) const;
  std::optional<std::uint64_t> word_at(Address address);
  // word_at keeps the pages that it has read until this is called.
  void forget_memory() { pages_.clear(); }
  const Mapping* mapping_at(Address address) const;
  bool is_code(Address address) const;
  std::string code(Address address, std::size_t length);

  const CallFrameRule* rule_at(Address address);
  std::optional<AddressRange> function_at(Address address);
  // As in ProgramFile.
  void announce(Address address);
  Frame frame_at(Address address);
  std::string compiler_at(Address address);

  // Where those of `names` lie that the library exports. `library` is a mapping of its code.
  std::map<std::string, AddressRange> exports_of(const Mapping& library, std::initializer_list<std::string_view> names);
  // From its file, so that the process does not have to page it in.
  std::string_view constant_data(const Mapping& library, Address address, std::size_t length);

  // Null unless open_interpreter has found one.
  std::shared_ptr<Interpreter> interpreter;

 private:
  struct Place {
    ProgramFile* file = nullptr;
    Address loaded_at = 0;
  };
  Place place_of(Address address);
  ProgramFile::Source open_source(std::span<const Mapping> parts) const;
  std::string copy_image(std::span<const Mapping> parts) const;

  ProgramFiles& files_;
  Pid pid_;
  Pid tid_;
  std::string folder_;
  Descriptor memory_;
  std::vector<Mapping> mappings_;
  std::map<const Mapping*, std::pair<std::shared_ptr<ProgramFile>, Address>> loaded_;
  std::map<Address, std::string> pages_;
};

}  // namespace jobtop
