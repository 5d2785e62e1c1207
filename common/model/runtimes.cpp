#include "common/model/runtimes.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

struct KnownRuntime {
  Runtime runtime;
  // Prefixes, separated by spaces.
  std::string_view libraries;
  std::string_view symbols;
};

constexpr std::array<KnownRuntime, 14> kRuntimes{{
    // The standard's own names, and the bindings for Fortran and Python.
    {Runtime::kMpi, "libmpi. libmpi_ libmpich libmpifort libmpicxx MPI.cpython MPI.abi3 MPI.mpich. MPI.openmpi. libpmi",
     "MPI_ PMPI_ pmpi_"},
    // Open MPI.
    {Runtime::kMpi, "libopen-pal libopen-rte mca_ libmca_ libhcoll libucc.", "ompi_ opal_ orte_ mca_ pmix_"},
    // MPICH, and from it Intel MPI, MVAPICH and Cray MPICH.
    {Runtime::kMpi, "libfmpich libmpl. libopa. libpals",
     "MPIR_ MPID MPIC_ MPII_ MPIU MPL_ I_MPI_ MPIOI_ ADIO_ ADIOI_ mv2_ MV2_ MVP_"},
    {Runtime::kMpi, "libnccl librccl", "nccl"},
    // torch.distributed, as a table of symbols has it and as a frame does.
    {Runtime::kMpi, "libgloo", "_ZN4gloo _ZN4c10d gloo:: c10d::"},
    // UCX, libfabric and what lies under them. libevent is Open MPI's loop.
    {Runtime::kTransport, "libucp libuct libucs libucm.", "ucp_ uct_ ucs_"},
    {Runtime::kTransport, "libfabric libpsm libtcp-fi libshm-fi librxm-fi libmlx libverbs-fi libefa libcxi",
     "ofi_ psm2_ psm3_"},
    {Runtime::kTransport, "libibverbs librdmacm libxpmem libevent", ""},
    // GNU's OpenMP; LLVM's, Intel's, NVIDIA's and Cray's.
    {Runtime::kOpenMp, "libgomp", "GOMP_ gomp_"},
    {Runtime::kOpenMp, "libomp. libomp- libiomp libnvomp libcraymp", "__kmp kmp_flag"},
    {Runtime::kSystem, "libc.so libc- libpthread librt ld- [vdso libjobtop memfd:jobtop", ""},
    {Runtime::kMath, "libm.so libm-2 libopenblas libmkl", ""},
    {Runtime::kMath, "libstdc++ libgfortran", ""},
    {Runtime::kGpu, "libcuda. libcudart libamdhip libhsa libze_", ""},
}};

Runtime look_up(std::string_view name, std::string_view KnownRuntime::*list) {
  for (const auto& known : kRuntimes) {
    for (auto rest = known.*list; !rest.empty();) {
      const auto prefix = rest.substr(0, rest.find(' '));
      if (name.starts_with(prefix)) return known.runtime;
      rest.remove_prefix(std::min(rest.size(), prefix.size() + 1));
    }
  }
  return Runtime::kOwn;
}

}  // namespace

Runtime runtime_of_library(std::string_view name) { return look_up(name, &KnownRuntime::libraries); }

Runtime runtime_of_symbol(std::string_view name) { return look_up(name, &KnownRuntime::symbols); }

Runtime runtime_of(const Frame& frame) {
  if (frame.is_script()) return Runtime::kOwn;
  const auto library = runtime_of_library(frame.module);
  return library != Runtime::kOwn ? library : runtime_of_symbol(frame.function);
}

std::string mpi_call_of(const Frame& frame) {
  if (runtime_of(frame) != Runtime::kMpi) return "";
  auto name = lower_case(frame.function);
  // These end by jumping to a function of the library's own, and leave no frame.
  if (is_one_of(name, {"ompi_mpi_finalize", "mpii_finalize"})) return "MPI_Finalize";
  if (name == "ompi_mpi_init") return "MPI_Init";
  // Fortran's are pmpi_recv_, MPI_RECV, mpi_recv_f08_ or Open MPI's ompi_recv_f.
  if (name.starts_with("pmpi_") || (name.starts_with("ompi_") && (name.ends_with("_f") || name.ends_with("_f08")))) {
    name.erase(0, 1);
  }
  while (name.ends_with('_')) name.pop_back();
  for (const std::string_view suffix : {"_f08ts", "_f08", "_f"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  constexpr std::string_view kPrefix = "mpi_";
  if (!name.starts_with(kPrefix) || name == kPrefix) return "";
  name[kPrefix.size()] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[kPrefix.size()])));
  return "MPI_" + name.substr(kPrefix.size());
}

bool is_in_mpi(const std::vector<Frame>& frames) {
  return std::any_of(frames.begin(), frames.end(),
                     [](const Frame& frame) { return runtime_of(frame) == Runtime::kMpi; });
}

}  // namespace jobtop
