// What the files for each launcher and runtime share. Each is blamed only on evidence that it, and no other, pinned.
#pragma once

#include <optional>

#include "common/advice/binding_advice.hpp"

namespace jobtop {

// The facts of one confined process.
struct Confinement {
  Confinement(const NodeState& whole_node, const BusyThreads& confined);

  std::string_view variable(std::string_view name) const { return process.program->variable(name).value_or(""); }
  // The nearest among its ancestors, or null.
  const ProcessState* launcher() const;
  std::string remedy() const { return binding_remedy(node, threads); }
  // How many cores each process should have.
  std::size_t cores_for_each() const;
  std::size_t cpus_per_core() const;
  // "OMP_NUM_THREADS=2 " if it has more threads than that; else empty.
  std::string thread_limit() const;

  const NodeState& node;
  const BusyThreads& threads;
  const ProcessState& process;
  Processes ancestors;
  // Where its workers may run.
  CpuSet cpus;
};

// An option that lists CPUs, with its value, as it was typed.
std::string listing_option(std::string_view command);
Advice blame_option(const Confinement& given, std::string_view launcher, std::string_view option);

std::optional<Advice> blame_wrapper(const Confinement& given);
std::optional<Advice> blame_launcher_option(const Confinement& given);
std::optional<Advice> blame_srun_option(const Confinement& given);
std::optional<Advice> blame_intel_mpi(const Confinement& given);
std::optional<Advice> blame_open_mpi(const Confinement& given);
std::optional<Advice> blame_srun(const Confinement& given);
std::optional<Advice> blame_flux(const Confinement& given);
std::optional<Advice> blame_mvapich(const Confinement& given);
std::optional<Advice> blame_openmp(const Confinement& given);
std::optional<Advice> blame_parent(const Confinement& given);

std::string bind_with_srun(const Confinement& given);
std::string bind_with_open_mpi(const Confinement& given);
std::string bind_with_mpich(const Confinement& given);
std::string bind_with_intel_mpi(const Confinement& given);
std::string bind_with_flux(const Confinement& given);
std::string bind_with_pals(const Confinement& given);
std::string bind_with_pmatlab(const Confinement& given);

}  // namespace jobtop
