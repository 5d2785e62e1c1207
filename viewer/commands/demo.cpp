// jobtop demo: a real job with a common mistake, a launch script that pins every rank to the same CPU.
#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "viewer/commands/commands.hpp"

namespace jobtop {
namespace {

__attribute__((noinline)) double relax_grid(double value) {
  for (int cell = 1; cell < 1'000'000; ++cell) value += std::sqrt(cell);
  return value;
}

}  // namespace

int run_demo_rank() {
  const pid_t launcher = getppid();
  prctl(PR_SET_NAME, "wave");
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  die_with_parent();
  for (volatile double sum = 0; getppid() == launcher && launcher != 1;) sum = relax_grid(sum);
  return 0;
}

int run_demo(EventLoop& loop, Options options) {
  cpu_set_t usable;
  if (!find_program("taskset") || sched_getaffinity(0, sizeof usable, &usable) != 0) {
    throw Failure("the demo needs taskset; install util-linux");
  }
  std::size_t first_cpu = 0;
  while (!CPU_ISSET(first_cpu, &usable)) ++first_cpu;
  const auto script = fmt::format(R"(for rank in $(seq 0 {}); do PMI_RANK=$rank taskset -c {} "$0" {} & done; wait)",
                                  std::clamp(CPU_COUNT(&usable), 2, 4) - 1, first_cpu, kDemoRankArgument);
  // Unlike jobtop's other children, this one is to be seen, and is no part of any job that we run in.
  const Subprocess job(
      loop, {{"env", "-i", "PATH=" + environment_value("PATH"), "/bin/sh", "-c", script, program_path()}}, {});
  if (job.pid() < 0) throw Failure("cannot start the demo's job; check ulimit -u and ulimit -n");
  options.target.pid = job.pid();
  options.target.title = "demo";
  return options.json || !is_interactive() ? run_report(loop, options) : run_screen(loop, options);
}

}  // namespace jobtop
