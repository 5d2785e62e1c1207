#include "collector/kernel/blocking_calls.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

namespace jobtop {

struct BlockingCalls::Worker {
  std::mutex mutex;
  std::condition_variable wake;
  std::function<void()> work;
  bool dismissed = false;

  void serve() {
    for (;;) {
      std::unique_lock lock(mutex);
      wake.wait(lock, [this] { return work || dismissed; });
      if (!work) return;
      const auto taken = std::exchange(work, nullptr);
      lock.unlock();
      taken();
    }
  }
};

BlockingCalls::~BlockingCalls() { dismiss_worker(); }

bool BlockingCalls::start(std::function<void()> work) {
  constexpr std::size_t kMostStuckThreads = 4;
  if (!worker_) {
    std::erase_if(dismissed_, [](const auto& worker) { return worker.expired(); });
    if (dismissed_.size() >= kMostStuckThreads) return false;
    auto worker = std::make_shared<Worker>();
    try {
      std::thread([worker] { worker->serve(); }).detach();
    } catch (const std::system_error&) {
      // The job has used up the user's processes.
      return false;
    }
    worker_ = std::move(worker);
  }
  {
    const std::lock_guard lock(worker_->mutex);
    worker_->work = std::move(work);
  }
  worker_->wake.notify_one();
  return true;
}

void BlockingCalls::dismiss_worker() {
  if (!worker_) return;
  {
    const std::lock_guard lock(worker_->mutex);
    worker_->dismissed = true;
  }
  worker_->wake.notify_one();
  dismissed_.push_back(std::exchange(worker_, nullptr));
}

}  // namespace jobtop
