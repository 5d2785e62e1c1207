#include "common/model/stack_merger.hpp"

#include <algorithm>

#include "common/model/place.hpp"
#include "common/model/runtimes.hpp"

namespace jobtop {

bool is_mpi_call(const Frame& frame) { return !mpi_call_of(frame).empty(); }

bool is_runtime(const Frame& frame) { return runtime_of(frame) != Runtime::kOwn; }

std::vector<Frame> fold_frames(std::vector<Frame> frames) {
  if (has_script_frames(frames)) {
    frames = fold_script_frames(frames);
    if (is_mpi_call(frames.back())) frames.back().function = "P" + mpi_call_of(frames.back());
    return frames;
  }
  const auto entry =
      std::find_if(frames.begin(), frames.end(), [](const Frame& frame) { return frame.function == "main"; });
  if (entry != frames.end()) frames.erase(frames.begin(), entry);
  if (const auto call = std::find_if(frames.begin(), frames.end(), is_mpi_call); call != frames.end()) {
    frames.erase(call + 1, frames.end());
    // Its names are one function, and libraries differ in which they show.
    frames.back().function = "P" + mpi_call_of(frames.back());
  } else {
    // Of the runtime's frames at the top, the one that the application called says it all.
    const auto own = std::find_if(frames.rbegin(), frames.rend(),
                                  [](const Frame& frame) { return !is_runtime(frame) && frame != gap_frame(); });
    if (own != frames.rbegin() && own != frames.rend()) frames.erase(own.base() + 1, frames.end());
  }
  const auto last = frames.empty() ? Frame() : frames.back();
  std::erase_if(frames,
                [&](const Frame& frame) { return frame != last && (is_runtime(frame) || frame.function == "_start"); });
  return frames;
}

std::vector<std::string> path_of(const std::vector<Frame>& frames) {
  std::vector<std::string> path;
  for (const auto& frame : frames) {
    const bool innermost = &frame == &frames.back();
    path.push_back(!innermost ? describe(frame) : frame.function.empty() ? frame.module : frame.function);
  }
  return path;
}

void StackMerger::add(ProcessStacks process) {
  std::vector<std::string> key{process.name, process.problem, process.note, process.lock_place,
                               process.rank ? "rank" : ""};
  for (auto& thread : process.threads) {
    if (folds_) thread.frames = fold_frames(std::move(thread.frames));
    key.emplace_back(thread.was_stopped ? "\nstopped" : "\n");
    for (auto& step : path_of(thread.frames)) key.push_back(std::move(step));
  }
  const auto [place, is_new] = places_.try_emplace(std::move(key), merged_.size());
  if (is_new) return merged_.push_back(std::move(process));
  auto& twins = merged_[place->second].twins;
  for (auto& more : process.twins) twins.push_back(std::move(more));
  if (twins.empty() || twins.back().node != process.node) twins.push_back({process.node});
  twins.back().processes.push_back(process.process);
  if (process.rank <= IdSet::kMaxId && process.rank) twins.back().ranks.insert(*process.rank);
}

}  // namespace jobtop
