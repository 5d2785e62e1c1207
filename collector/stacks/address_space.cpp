#include "collector/stacks/address_space.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "collector/kernel/kernel.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

constexpr std::size_t kPageBytes = 4096;
constexpr std::string_view kDeletedMark = " (deleted)";
constexpr std::string_view kVdso = "[vdso]";

}  // namespace

std::vector<Mapping> parse_mappings(std::string_view maps) {
  std::vector<Mapping> mappings;
  for (const auto line : words(maps, "\n")) {
    const auto fields = words(line, " ");
    if (fields.size() < 5) continue;
    const auto ends = split(fields[0], '-');
    const auto hex = [](std::string_view text) { return parse_number<Address>(text, 16).value_or(0); };
    auto path = fields.size() > 5 ? line.substr(static_cast<std::size_t>(fields[5].data() - line.data())) : "";
    const bool is_deleted = path.ends_with(kDeletedMark);
    if (is_deleted) path.remove_suffix(kDeletedMark.size());
    mappings.push_back({{hex(ends.front()), hex(ends.back())},
                        contains(fields[1], "x"),
                        hex(fields[2]),
                        fmt::format("{} {}", fields[3], fields[4]),
                        parse_number<std::uint64_t>(fields[4]).value_or(0),
                        std::string(path),
                        is_deleted});
  }
  return mappings;
}

AddressSpace::AddressSpace(ProgramFiles& files, Pid pid, Pid tid)
    : files_(files),
      pid_(pid),
      tid_(tid),
      folder_(thread_path(pid, tid, "")),
      memory_(open((folder_ + "mem").c_str(), O_RDONLY | O_CLOEXEC)),
      mappings_(parse_mappings(Kernel().read_slowly(folder_ + "maps", 8 * kMiB).value_or(""))) {}

std::string AddressSpace::read(Address address, std::size_t length) const {
  const auto* mapping = mapping_at(address);
  std::string bytes(mapping != nullptr ? std::min<Address>(length, mapping->range.end - address) : 0, '\0');
  const auto count = pread(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address));
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return bytes;
}

std::optional<std::uint64_t> AddressSpace::word_at(Address address) {
  constexpr std::size_t kMostPages = 32;
  if (pages_.size() > kMostPages) pages_.clear();
  const auto [page, is_new] = pages_.try_emplace(address / kPageBytes);
  if (is_new) page->second = read(address - address % kPageBytes, kPageBytes);
  std::uint64_t word = 0;
  if (address % kPageBytes + sizeof word > page->second.size()) return std::nullopt;
  std::memcpy(&word, &page->second[address % kPageBytes], sizeof word);
  return word;
}

const Mapping* AddressSpace::mapping_at(Address address) const {
  const auto found = std::partition_point(mappings_.begin(), mappings_.end(),
                                          [&](const Mapping& mapping) { return mapping.range.end <= address; });
  return found != mappings_.end() && found->range.contains(address) ? &*found : nullptr;
}

bool AddressSpace::is_code(Address address) const {
  const auto* mapping = mapping_at(address);
  return mapping != nullptr && mapping->is_executable;
}

// Its unwind tables and exported names are in what the process has mapped; its other symbols and its lines are not.
std::string AddressSpace::copy_image(std::span<const Mapping> parts) const {
  std::string image;
  for (const auto& part : parts) {
    const auto length = part.range.end - part.range.start;
    if (part.file_offset + length > files_.most_bytes / 2) return "";
    const auto bytes = read(part.range.start, length);
    image.resize(std::max<std::size_t>(image.size(), part.file_offset + bytes.size()));
    image.replace(part.file_offset, bytes.size(), bytes);
  }
  if (parts.front().path != kVdso && image.size() >= sizeof(Elf64_Ehdr)) {
    // Section headers are not mapped.
    std::memset(&image[offsetof(Elf64_Ehdr, e_shoff)], 0, sizeof(Elf64_Off));
    std::memset(&image[offsetof(Elf64_Ehdr, e_shnum)], 0, 2 * sizeof(Elf64_Half));
  }
  return image;
}

ProgramFile::Source AddressSpace::open_source(std::span<const Mapping> parts) const {
  const auto& first = parts.front();
  ProgramFile::Source source{
      .path = first.path, .loaded_at = first.range.start, .most_unpacked_bytes = files_.most_bytes / 2};
  // A container has its own files under the same names, a chroot's paths are given as we see them, and the program
  // itself stays within reach when it has been deleted.
  std::vector<std::string> paths{folder_ + "root" + first.path, first.path};
  if (first.is_deleted) paths.clear();
  paths.push_back(folder_ + "exe");
  for (auto& path : first.inode != 0 ? paths : std::vector<std::string>()) {
    struct stat facts {};
    if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) continue;
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    // The first page holds the build id. Inode numbers can differ through an overlay, and be equal by chance.
    const auto loaded = read(first.range.start, kPageBytes / 4);
    if (!file ||
        (loaded.empty() ? facts.st_ino != first.inode : !read_some(file.get()).value_or("").starts_with(loaded))) {
      continue;
    }
    source.file = std::move(file);
    source.opened_path = std::move(path);
    return source;
  }
  source.image = copy_image(parts);
  return source;
}

AddressSpace::Place AddressSpace::place_of(Address address) {
  const auto* mapping = mapping_at(address);
  if (mapping == nullptr || !mapping->is_executable || (mapping->inode == 0 && mapping->path != kVdso)) return {};
  auto& [file, loaded_at] = loaded_[mapping];
  if (!file) {
    // The kernel leaves holes between the parts of a program, which other mappings may fill.
    std::vector<Mapping> parts;
    for (const auto& other : mappings_) {
      if (other.file_id != mapping->file_id || other.path != mapping->path) continue;
      // The same file may be mapped twice.
      if (other.file_offset == 0 && !parts.empty() && parts.back().file_offset > 0) {
        if (&other > mapping) break;
        parts.clear();
      }
      parts.push_back(other);
    }
    auto& shared = files_.by_id[mapping->file_id + mapping->path];
    if (!shared) shared = std::make_shared<ProgramFile>(open_source(parts));
    file = shared;
    loaded_at = parts.front().range.start;
  }
  return {file.get(), loaded_at};
}

// From the file where there is one, since reading a process's code would add to its resident memory.
std::string AddressSpace::code(Address address, std::size_t length) {
  const auto place = place_of(address);
  if (place.file != nullptr) return std::string(place.file->code(address - place.loaded_at, length));
  return is_code(address) ? read(address, length) : "";
}

const CallFrameRule* AddressSpace::rule_at(Address address) {
  const auto place = place_of(address);
  return place.file != nullptr ? place.file->rule_at(address - place.loaded_at) : nullptr;
}

std::optional<AddressRange> AddressSpace::function_at(Address address) {
  const auto place = place_of(address);
  const auto range = rule_at(address) != nullptr ? place.file->function_at(address - place.loaded_at) : std::nullopt;
  if (!range) return std::nullopt;
  return AddressRange{place.loaded_at + range->start, place.loaded_at + range->end};
}

void AddressSpace::announce(Address address) {
  if (const auto place = place_of(address); place.file != nullptr) place.file->announce(address - place.loaded_at);
}

Frame AddressSpace::frame_at(Address address) {
  const auto place = place_of(address);
  return place.file != nullptr ? place.file->frame_at(address - place.loaded_at)
                               : Frame{.module = "?", .offset = address};
}

std::string AddressSpace::compiler_at(Address address) {
  const auto place = place_of(address);
  return place.file != nullptr ? place.file->compiler_at(address - place.loaded_at) : "";
}

std::map<std::string, AddressRange> AddressSpace::exports_of(const Mapping& library,
                                                             std::initializer_list<std::string_view> names) {
  const auto place = place_of(library.range.start);
  auto found = place.file != nullptr ? place.file->exports(names) : std::map<std::string, AddressRange>();
  for (auto& entry : found) entry.second = {place.loaded_at + entry.second.start, place.loaded_at + entry.second.end};
  return found;
}

std::string_view AddressSpace::constant_data(const Mapping& library, Address address, std::size_t length) {
  const auto place = place_of(library.range.start);
  return place.file != nullptr ? place.file->code(address - place.loaded_at, length) : "";
}

}  // namespace jobtop
