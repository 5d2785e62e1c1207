// An MPI and OpenMP application that misbehaves on request. Rank 0 prints every second its speed, and its share of
// time in MPI so far. With `spare` it has that many percent less work than the others. With `stoppable` it ends
// once there is a file named "stop".
//
//   wave [idle] [keep=MB] [leak=RANK] [crash=RANK] [deadlock=RANK] [block=RANK] [seconds=S] [steps=N]
//        [spare=PERCENT] [cells=N] [stoppable]
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

extern "C" {

__attribute__((noinline)) double advance_field(int cells) {
  double energy = 0;
#pragma omp parallel reduction(+ : energy)
  for (int cell = 1; cell < cells; ++cell) energy += std::sqrt(cell);
  return energy;
}

__attribute__((noinline)) void share_energy(double& energy) {
  double total = 0;
  MPI_Allreduce(&energy, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  energy = total;
}

__attribute__((noinline)) int await_neighbour() {
  int message = 0;
  MPI_Recv(&message, 1, MPI_INT, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return message;
}

__attribute__((noinline)) bool load_restart() {
  std::array<int, 2> ends{};
  return pipe(ends.data()) == 0 && read(ends[0], ends.data(), 1) == 1;
}

__attribute__((noinline)) bool corrupt_grid() { return raise(SIGSEGV) == 0; }
}

int main(int count, char** arguments) {
  std::map<std::string, int> options;
  for (const std::string word : std::vector<char*>(arguments + 1, arguments + count)) {
    const auto equals = word.find('=');
    options[word.substr(0, equals)] = equals == std::string::npos ? 1 : std::stoi(word.substr(equals + 1));
  }
  int rank = 0;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const auto falls_to_me = [&](const char* fault) { return options.contains(fault) && options[fault] == rank; };
  std::vector<std::string> kept;
  kept.emplace_back(static_cast<std::size_t>(options["keep"]) << 20U, 'x');
  const double start = MPI_Wtime();
  double printed_at = start;
  int printed_step = 0;
  double in_mpi = 0;
  const int cells =
      (options["cells"] > 0 ? options["cells"] : 4'000'000) / 100 * (100 - (rank == 0 ? options["spare"] : 0));
  if (rank == 0 && (std::puts("started") < 0 || std::fflush(stdout) != 0)) return 1;
  for (int step = 0; options["steps"] == 0 || step < options["steps"]; ++step) {
    const double now = MPI_Wtime();
    // 20 MB a second.
    while (falls_to_me("leak") && static_cast<double>(kept.size()) < (now - start) * 20) {
      kept.emplace_back(1U << 20U, 'x');
    }
    if (falls_to_me("crash") && now - start > options["seconds"] && corrupt_grid()) return 1;
    if ((falls_to_me("deadlock") && await_neighbour() != 0) || (falls_to_me("block") && load_restart())) return 1;
    if (options["idle"] != 0) {
      usleep(50'000);
    } else {
      double energy = advance_field(cells);
      // The sum tells all ranks in the same step.
      if (options["stoppable"] != 0 && access("stop", F_OK) == 0) energy = NAN;
      in_mpi -= MPI_Wtime();
      share_energy(energy);
      in_mpi += MPI_Wtime();
      if (std::isnan(energy)) break;
    }
    if (rank == 0 && now - printed_at >= 1) {
      std::printf("%.1f steps/s; %.3f of %.3f s in MPI\n", (step - printed_step) / (now - printed_at), in_mpi,
                  MPI_Wtime() - start);
      std::fflush(stdout);
      printed_at = now;
      printed_step = step;
    }
  }
  MPI_Finalize();
}
