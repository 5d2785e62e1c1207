#include "collector/activity/code_map.hpp"

#include <algorithm>
#include <cstring>
#include <span>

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
  // All of PyTorch's symbols would be 60 MB to read, and those that it exports have what is needed.
  const bool is_torch = base_name(program.path).starts_with("libtorch_");
  for_each_function(
      open_mapping(kernel, pid, program),
      [&](std::string_view name, AddressRange place) {
        has_mpi = has_mpi || (place.end > 0 && is_one_of(name, {"PMPI_Init", "PMPI_Init_thread", "ncclCommInitRank"}));
        if (name == "_start") entry = place.start;
        const auto runtime = runtime_of_symbol(name);
        if (!is_torch || runtime == Runtime::kMpi) add_range(functions, place.start, place.end, runtime);
      },
      is_torch ? SymbolTable::Which::kExported : SymbolTable::Which::kAll);
  has_mpi = has_mpi || is_torch;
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

namespace {

// The first code on the stack that is neither the C library's nor of the kind `passed`.
Runtime caller_in(const CodeMap& code, const Snapshot& snapshot, Runtime passed) {
  auto runtime = code.runtime_at(snapshot.registers.pc).value_or(Runtime::kOwn);
  const auto is_open = [&] { return runtime == Runtime::kSystem || runtime == passed; };
  const auto consider = [&](Address word) {
    if (is_open()) runtime = code.runtime_at(plain_return_address(word)).value_or(runtime);
  };
  consider(link_register(snapshot.registers).value_or(0));
  for (std::size_t at = 0; is_open() && at + sizeof(Address) <= snapshot.stack.size(); at += sizeof(Address)) {
    Address word = 0;
    std::memcpy(&word, &snapshot.stack[at], sizeof word);
    consider(word);
  }
  return runtime == Runtime::kSystem || runtime == Runtime::kTensors ? Runtime::kOwn : runtime;
}

// The library through which it has joined other ranks, by the threads that this has started.
MpiLibrary process_group_of(Kernel& kernel, Pid pid) {
  constexpr std::size_t kMostThreads = 512;
  auto library = MpiLibrary::kNone;
  const auto threads = kernel.list_numbers(process_path(pid, "task"));
  for (const auto& thread : std::span(threads).first(std::min(threads.size(), kMostThreads))) {
    const auto name = kernel.read(thread_path(pid, thread.number, "comm")).value_or("");
    if (name.starts_with("pt_nccl")) return MpiLibrary::kNccl;
    if (contains(name, "gloo_")) library = MpiLibrary::kGloo;
  }
  return library;
}

}  // namespace

Runtime CodeMap::runtime_of(const Snapshot& snapshot) const { return caller_in(*this, snapshot, Runtime::kSystem); }

Runtime CodeMap::awaited_in(const Snapshot& snapshot) const { return caller_in(*this, snapshot, Runtime::kTensors); }

CodeMap make_code_map(const std::vector<Mapping>& mappings,
                      const std::function<std::vector<CodeRange>(const Mapping&)>& linked) {
  CodeMap code{.mpi = mpi_library_of(mappings)};
  bool has_nccl = false;
  for (const auto& mapping : mappings) {
    if (!mapping.is_executable) continue;
    const auto name = base_name(mapping.path);

    code.has_threaded_blas = code.has_threaded_blas || contains_any(name, {"openblas", "libmkl", "libblis"});
    code.has_pytorch = code.has_pytorch || name.starts_with("libtorch");
    const bool is_tensors = name.starts_with("libtorch_c") || name.starts_with("libtorch_hip") ||
                            name.starts_with("libc10") || name.starts_with("libstdc++");
    const auto library = is_tensors ? Runtime::kTensors : runtime_of_library(name);
    has_nccl = has_nccl || contains(name, "ccl.so");
    auto start = mapping.range.start;
    for (const auto& part : is_tensors || (library == Runtime::kOwn && code.mpi == MpiLibrary::kNone)
                                ? linked(mapping)
                                : std::vector<CodeRange>()) {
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
  code.has_gpu = has(Runtime::kGpu);
  for (auto& range : code.ranges) {
    if (range.runtime == Runtime::kTransport) {
      range.runtime = code.mpi != MpiLibrary::kNone ? Runtime::kMpi : Runtime::kOwn;
    }
    if (range.runtime == Runtime::kMath || (range.runtime == Runtime::kTensors && !code.has_pytorch)) {
      range.runtime = Runtime::kOwn;
    }
  }
  code.ranges.shrink_to_fit();
  return code;
}

std::vector<Mapping> read_mappings(const Kernel& kernel, Pid pid) {
  return parse_mappings(kernel.read_slowly(process_path(pid, "maps"), 4 * kMiB).value_or(""));
}

bool is_helper_thread(std::string_view name) {
  return name.starts_with("gloo_") || name.starts_with("pt_gloo") || name.starts_with("pt_nccl") ||
         name.starts_with("NCCL ") || name.starts_with("cuda-Evt");
}

CodeMap read_code_map(Kernel& kernel, Pid pid, LinkedRuntimes& linked) {
  const auto program = kernel.link_target(process_path(pid, "exe"));
  const auto mappings = read_mappings(kernel, pid);
  const auto is_torch = [](const Mapping& mapping) {
    return is_one_of(base_name(mapping.path), {"libtorch_cpu.so", "libtorch_cuda.so", "libtorch_hip.so"});
  };
  const auto group =
      std::any_of(mappings.begin(), mappings.end(), is_torch) ? process_group_of(kernel, pid) : MpiLibrary::kNone;
  auto code = make_code_map(mappings, [&](const Mapping& mapping) {
    const bool is_wanted = program.starts_with(mapping.path) || (group != MpiLibrary::kNone && is_torch(mapping));
    return mapping.inode != 0 && is_wanted ? linked.of(kernel, pid, mapping) : std::vector<CodeRange>();
  });
  code.has_process_group = group != MpiLibrary::kNone;
  if (code.has_process_group) code.mpi = group;
  code.language = language_of(mappings, program);
  return code;
}

}  // namespace jobtop
