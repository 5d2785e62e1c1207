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

class AddressSpace {
 public:
  // Through `tid`, a thread that lives: /proc knows nothing of a main thread that has exited.
  AddressSpace(ProgramFiles& files, Pid pid, Pid tid);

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

 private:
  struct Place {
    ProgramFile* file = nullptr;
    Address loaded_at = 0;
  };
  Place place_of(Address address);
  ProgramFile::Source open_source(std::span<const Mapping> parts) const;
  std::string copy_image(std::span<const Mapping> parts) const;

  ProgramFiles& files_;
  std::string folder_;
  Descriptor memory_;
  std::vector<Mapping> mappings_;
  std::map<const Mapping*, std::pair<std::shared_ptr<ProgramFile>, Address>> loaded_;
  std::map<Address, std::string> pages_;
};

}  // namespace jobtop
