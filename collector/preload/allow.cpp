// Preloaded by a batch script where Yama forbids one process to read another. It lets the same user's processes read
// this one, as they may without Yama. The permission is not inherited, so each child gives it anew.
#include <pthread.h>
#include <sys/prctl.h>

#include <cerrno>

namespace {

void allow_tracing() {
  const int error = errno;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  errno = error;
}

__attribute__((constructor)) void start() {
  allow_tracing();
  pthread_atfork(nullptr, nullptr, allow_tracing);
}

}  // namespace
