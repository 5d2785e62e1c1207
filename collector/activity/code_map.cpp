#include "collector/activity/code_map.hpp"

#include <algorithm>
#include <cstring>

#include "collector/activity/symbols.hpp"
#include "collector/stacks/interpreters/interpreter.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

MpiLibrary mpi_library_of(const std::vector<Mapping>& mappings) {
  auto library = MpiLibrary::kNone;
  for (const auto& mapping : mappings) {
    const auto name = base_name(mapping.path);
    if (name.starts_with("libopen-pal")) return MpiLibrary::kOpenMpi;
    if (!name.starts_with("libmpi") || runtime_of_library(name) != Runtime::kMpi) continue;
    if (contains(lower_case(mapping.path), "mvapich")) return MpiLibrary::kMvapich;
    // MPICH and all that keep its ABI have version 12.
    if (library != MpiLibrary::kMpich) {
      library = name.starts_with("libmpich") || contains(name, ".so.12") ? MpiLibrary::kMpich : MpiLibrary::kOther;
    }
  }
  return library;
}

void add_range(std::vector<CodeRange>& ranges, Address start, Address end, Runtime runtime) {
  if (start < end) {
    ranges.push_back({start, static_cast<std::uint32_t>(std::min<Address>(end - start, UINT32_MAX)), runtime});
  }
}

}  // namespace

std::vector<CodeRange> LinkedRuntimes::of(const Kernel& kernel, Pid pid, const Mapping& program) {
  constexpr std::size_t kMostFiles = 16;
  const std::lock_guard lock(mutex_);
  if (const auto known = by_file_.find(program.file_id); known != by_file_.end()) return known->second;
  std::vector<CodeRange> functions;
  bool has_mpi = false;
  Address entry = 0;
  for_each_function(open_mapping(kernel, pid, program), [&](std::string_view name, AddressRange place) {
    has_mpi = has_mpi || (place.end > 0 && is_one_of(name, {"PMPI_Init", "PMPI_Init_thread", "ncclCommInitRank"}));
    if (name == "_start") entry = place.start;
    add_range(functions, place.start, place.end, runtime_of_symbol(name));
  });
  std::sort(functions.begin(), functions.end(),
            [](auto& a, auto& b) { return std::pair(a.start, b.runtime) < std::pair(b.start, a.runtime); });
  // A library is linked in one piece, and its private functions have no prefix, so those in between are its own too.
  // Only its cold parts lie apart: before _start, which the program's own code follows.
  constexpr Address kMostGapBytes = 16 * kKiB;
  std::vector<CodeRange> runs;
  for (const auto& function : functions) {
    // Without MPI itself, a prefix such as mca_ is the program's own.
    if (function.runtime == Runtime::kOwn || (function.runtime != Runtime::kOpenMp && !has_mpi)) continue;
    const auto end = runs.empty() ? 0 : runs.back().start + runs.back().length;
    if (runs.empty() || (runs.back().runtime != function.runtime && function.start >= end) ||
        function.start > end + kMostGapBytes || (end <= entry && entry < function.start)) {
      runs.push_back(function);
    } else {
      runs.back().length =
          static_cast<std::uint32_t>(std::max(end, function.start + function.length) - runs.back().start);
    }
  }
  if (by_file_.size() >= kMostFiles) by_file_.clear();
  return by_file_[program.file_id] = std::move(runs);
}

std::optional<Runtime> CodeMap::runtime_at(Address address) const {
  const auto found = std::partition_point(ranges.begin(), ranges.end(),
                                          [&](auto& range) { return range.start + range.length <= address; });
  return found != ranges.end() && found->start <= address ? std::optional(found->runtime) : std::nullopt;
}

Runtime CodeMap::runtime_of(const Snapshot& snapshot) const {
  auto runtime = runtime_at(snapshot.registers.pc).value_or(Runtime::kOwn);
  const auto consider = [&](Address word) {
    if (runtime == Runtime::kSystem) runtime = runtime_at(plain_return_address(word)).value_or(Runtime::kSystem);
  };
  consider(link_register(snapshot.registers).value_or(0));
  for (std::size_t at = 0; runtime == Runtime::kSystem && at + sizeof(Address) <= snapshot.stack.size();
       at += sizeof(Address)) {
    Address word = 0;
    std::memcpy(&word, &snapshot.stack[at], sizeof word);
    consider(word);
  }
  return runtime == Runtime::kSystem ? Runtime::kOwn : runtime;
}

CodeMap make_code_map(const std::vector<Mapping>& mappings,
                      const std::function<std::vector<CodeRange>(const Mapping&)>& linked) {
  CodeMap code{.mpi = mpi_library_of(mappings)};
  bool has_nccl = false;
  for (const auto& mapping : mappings) {
    if (!mapping.is_executable) continue;
    const auto name = base_name(mapping.path);

    code.has_pytorch = code.has_pytorch || name.starts_with("libtorch");
    const auto library = runtime_of_library(name);
    has_nccl = has_nccl || contains(name, "ccl.so");
    auto start = mapping.range.start;
    for (const auto& part :
         library == Runtime::kOwn && code.mpi == MpiLibrary::kNone ? linked(mapping) : std::vector<CodeRange>()) {
      const auto from = mapping.range.start + part.start - mapping.file_offset;
      if (from < start || from + part.length > mapping.range.end) continue;
      add_range(code.ranges, start, from, library);
      add_range(code.ranges, from, start = from + part.length, part.runtime);
    }
    add_range(code.ranges, start, mapping.range.end, library);
  }
  const auto has = [&](Runtime runtime) {
    return std::any_of(code.ranges.begin(), code.ranges.end(), [&](auto& range) { return range.runtime == runtime; });
  };
  if (code.mpi == MpiLibrary::kNone && has(Runtime::kMpi)) code.mpi = has_nccl ? MpiLibrary::kNccl : MpiLibrary::kOther;
  code.has_openmp = has(Runtime::kOpenMp);
  for (auto& range : code.ranges) {
    if (range.runtime == Runtime::kTransport) {
      range.runtime = code.mpi != MpiLibrary::kNone ? Runtime::kMpi : Runtime::kOwn;
    }
    if (range.runtime == Runtime::kMath) range.runtime = Runtime::kOwn;
  }
  code.ranges.shrink_to_fit();
  return code;
}

std::vector<Mapping> read_mappings(const Kernel& kernel, Pid pid) {
  return parse_mappings(kernel.read_slowly(process_path(pid, "maps"), 4 * kMiB).value_or(""));
}

CodeMap read_code_map(const Kernel& kernel, Pid pid, LinkedRuntimes& linked) {
  const auto program = kernel.link_target(process_path(pid, "exe"));
  const auto mappings = read_mappings(kernel, pid);
  auto code = make_code_map(mappings, [&](const Mapping& mapping) {
    return mapping.inode != 0 && program.starts_with(mapping.path) ? linked.of(kernel, pid, mapping)
                                                                   : std::vector<CodeRange>();
  });
  code.language = language_of(mappings, program);
  return code;
}

}  // namespace jobtop
