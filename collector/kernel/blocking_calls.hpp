// Reading another process's memory, or calling a driver, can block for ever. Such work runs on a thread that can be
// left behind, and its result is picked up whenever it comes.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "common/base/units.hpp"

namespace jobtop {

template <class Result>
bool is_ready(const std::future<Result>& future) {
  return future.valid() && future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

class BlockingCalls {
 public:
  BlockingCalls() = default;
  BlockingCalls(const BlockingCalls&) = delete;
  BlockingCalls& operator=(const BlockingCalls&) = delete;
  ~BlockingCalls();

  // Waits at most `timeout` for `work`, which must own all that it uses. The future is invalid if so many threads are
  // stuck already that the work was not started.
  template <class Work>
  auto run(Work work, Seconds timeout) {
    auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
    auto future = task->get_future();
    if (!start([task] { (*task)(); })) return decltype(future)();
    if (future.wait_for(std::chrono::duration<Seconds>(timeout)) != std::future_status::ready) dismiss_worker();
    return future;
  }

 private:
  struct Worker;
  bool start(std::function<void()> work);
  void dismiss_worker();

  std::shared_ptr<Worker> worker_;
  std::vector<std::weak_ptr<Worker>> dismissed_;
};

}  // namespace jobtop
