// What jobtop knows of the libraries that a program calls into, for samples and for stacks alike.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/model/stack.hpp"

namespace jobtop {

enum class Runtime : std::uint8_t {
  // The program's own code, and libraries that are not listed.
  kOwn,
  // Does the program's arithmetic.
  kMath,
  // Works for whoever calls it.
  kSystem,
  // With its transports; NCCL, RCCL and gloo too.
  kMpi,
  // Also serves programs without MPI, and is then their own.
  kTransport,
  kOpenMp,
  // A GPU's driver, in which a thread mostly waits for the GPU.
  kGpu,
  // Computes for its caller, or waits for it: PyTorch's tensors and futures.
  kTensors,
};

// By the file's name, without its folder.
Runtime runtime_of_library(std::string_view name);
// For a runtime that is linked statically.
Runtime runtime_of_symbol(std::string_view name);
Runtime runtime_of(const Frame& frame);
// "MPI_Recv" for any name under which C, C++ or Fortran enter it; empty for a frame that is no such entry.
std::string mpi_call_of(const Frame& frame);
bool is_in_mpi(const std::vector<Frame>& frames);

}  // namespace jobtop
