// thread-load PROCESSES THREADS AWAKE: in each process, AWAKE threads wake twice a second, and the rest are parked.
#include <unistd.h>

#include <string>
#include <thread>

namespace {

[[noreturn]] void live(bool awake) {
  for (;;) awake ? usleep(500'000) : pause();
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return 2;
  for (int process = 1; process < std::stoi(arguments[1]) && fork() != 0; ++process) {
  }
  for (int thread = 1; thread < std::stoi(arguments[2]); ++thread) {
    std::thread(live, thread < std::stoi(arguments[3])).detach();
  }
  live(std::stoi(arguments[3]) > 0);
}
