#include "collector/activity/build_check.hpp"

#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// Every BLAS has these names, but a tuned one does the work in kernels with others.
bool is_reference_blas(const Frame& frame) {
  const std::string_view name = frame.function;
  return (frame.module.starts_with("libblas.") || frame.module.starts_with("libRblas.")) && name.size() == 6 &&
         is_one_of(name.substr(1), {"gemm_", "syrk_", "herk_", "symm_", "trsm_", "trmm_", "gemv_"});
}

}  // namespace

BuildFault fault_of_options(std::string_view compiler, std::string& option) {
  const auto options = words(compiler);
  // With -gno-record-gcc-switches there is not even -g.
  if (!compiler.starts_with("GNU ") || !contains(compiler, " -g")) return BuildFault::kNone;
  const auto level = std::find_if(options.rbegin(), options.rend(), [](auto word) { return word.starts_with("-O"); });
  // Code that is generated while linking keeps the level of each source file, which is then not shown.
  if (level == options.rend() ? !contains(compiler, "GIMPLE") : *level == "-O0") {
    option = level == options.rend() ? "" : *level;
    return BuildFault::kUnoptimised;
  }
  // An option that has been taken back is recorded too, and what remains of it may cost nothing.
  const bool keeps_sanitizers = !contains(compiler, " -fno-sanitize=");
  const bool keeps_bounds = !contains(compiler, "no-bounds");
  const auto check = std::find_if(options.begin(), options.end(), [&](auto word) {
    const bool checks_bounds = word == "-fbounds-check" ||
                               (word.starts_with("-fcheck=") && (contains(word, "all") || contains(word, "bounds")));
    return (checks_bounds && keeps_bounds) || (word.starts_with("-fsanitize=") && keeps_sanitizers);
  });
  if (check == options.end()) return BuildFault::kNone;
  option = *check;
  return BuildFault::kChecked;
}

std::optional<SlowBuild> find_slow_build(AddressSpace& space, const std::map<Address, double>& hot) {
  static constexpr Percent kMost = 50;
  std::map<BuildFault, SlowBuild> by_fault;
  std::map<std::string, double> by_function;
  for (const auto& [address, share] : hot) {
    const auto frame = space.frame_at(address);
    std::string option;
    const auto fault =
        is_reference_blas(frame) ? BuildFault::kReferenceBlas : fault_of_options(space.compiler_at(address), option);
    if (fault == BuildFault::kNone) continue;
    auto& build = by_fault[fault];
    const auto percent = build.percent + static_cast<Percent>(100 * share);
    const auto best = build.function.empty() ? 0 : by_function[build.function];
    if ((by_function[frame.function] += share) > best) {
      build = {fault, space.pid(), frame.function, frame.file.empty() ? space.mapping_at(address)->path : frame.file,
               option};
    }
    build.percent = std::min(100.0F, percent);
  }
  const auto found =
      std::find_if(by_fault.begin(), by_fault.end(),
                   [](const std::pair<const BuildFault, SlowBuild>& entry) { return entry.second.percent >= kMost; });
  return found == by_fault.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace jobtop
