#include "common/logs/known_programs.hpp"

namespace jobtop {

std::span<const KnownProgram> known_programs() {
  static constexpr std::array kPrograms{
      KnownProgram{.name = "LAMMPS",
                   .unit = "steps",
                   .banner = "^LAMMPS ({number}",
                   .steps = {"^--* Step {done} --* CPU"},
                   .row = "^{done} {number}",
                   .heading = "^ Step ",
                   .rows_end = "^Loop time of",
                   .other_rows = {"^Setting up * minimization", "^ minimize {number}"},
                   .read_extent = lammps_extent},
      KnownProgram{
          .name = "GROMACS",
          .unit = "steps",
          .banner = "^ :-) GROMACS",
          .steps = {"step {done}, will finish", "step {done}, remaining wall"},
          .row = "^{done} {number}",
          .heading = "^ Step Time",
          .has_single_rows = true,
          .totals = {"^ nsteps = {total}", "^{total} steps, {number} ps", "^Overriding nsteps*: {total} steps"},
          .converges = {"^ integrator = steep", "^ integrator = cg"},
          .stop_option = " -maxh ",
          .resume_option = " -cpi"},
      KnownProgram{.name = "OpenFOAM",
                   .unit = "of simulated time",
                   .banner = "^Exec :",
                   .steps = {"^Time = {done}"},
                   .clock = "^ExecutionTime * ClockTime = {clock}",
                   .read_extent = openfoam_extent,
                   .converges = {"^SIMPLE: convergence criteria"}},
      KnownProgram{.name = "VASP",
                   .unit = "ionic steps",
                   .steps = {"^{done} F= * E0=", "^{done} T= * E0="},
                   .read_extent = vasp_extent,
                   .converges = {"^{number} F= * E0="}},
      KnownProgram{.name = "NAMD",
                   .unit = "steps",
                   .steps = {"^TIMING: {done} CPU: * Wall: {clock}, * {hours_left} hours remaining"}},
      KnownProgram{.name = "WRF",
                   .unit = "simulated hours",
                   .steps = {"^Timing for main*: time {date} on domain 1:"},
                   .read_extent = wrf_extent},
      KnownProgram{
          .name = "Snakemake", .unit = "steps", .steps = {"^{done} of {total} steps (*) done"}, .runs_others = true}};
  return kPrograms;
}

}  // namespace jobtop
