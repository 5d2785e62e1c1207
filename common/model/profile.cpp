#include "common/model/profile.hpp"

#include <algorithm>

#include "common/model/place.hpp"
#include "common/model/runtimes.hpp"

namespace jobtop {

std::uint32_t ProfileBuilder::add_process(ProfiledProcess process) {
  profile_.processes.push_back(std::move(process));
  return static_cast<std::uint32_t>(profile_.processes.size() - 1);
}

std::uint32_t ProfileBuilder::number_of(const Frame& frame) {
  const auto [entry, is_new] = frame_numbers_.try_emplace({frame.function, frame.module, frame.file, frame.line},
                                                          static_cast<std::uint32_t>(profile_.frames.size()));
  if (is_new) profile_.frames.push_back(frame);
  return entry->second;
}

std::vector<ProfileCount>& ProfileBuilder::counts_of(std::vector<std::uint32_t> frames) {
  const auto [entry, is_new] = stack_numbers_.try_emplace(frames, profile_.stacks.size());
  if (is_new) profile_.stacks.push_back({std::move(frames), {}});
  return profile_.stacks[entry->second].counts;
}

void ProfileBuilder::add_samples(std::uint32_t process, const std::vector<Frame>& frames, float samples) {
  if (frames.empty() || samples <= 0) return;
  std::vector<std::uint32_t> numbers;
  numbers.reserve(frames.size());
  for (const auto& frame : frames) numbers.push_back(number_of(frame));
  auto& counts = counts_of(std::move(numbers));
  if (counts.empty() || counts.back().process != process) counts.push_back({process, 0});
  counts.back().samples += samples;
}

void ProfileBuilder::add_problem(const std::string& problem) {
  if (std::count(profile_.problems.begin(), profile_.problems.end(), problem) == 0) {
    profile_.problems.push_back(problem);
  }
}

void ProfileBuilder::add(const Profile& other, const std::string& node) {
  const auto first = static_cast<std::uint32_t>(profile_.processes.size());
  for (const auto& process : other.processes) profile_.processes.emplace_back(process).node = node;
  std::vector<std::uint32_t> numbers;
  numbers.reserve(other.frames.size());
  for (const auto& frame : other.frames) numbers.push_back(number_of(frame));
  for (auto [frames, counts] : other.stacks) {
    std::erase_if(frames, [&](auto frame) { return frame >= numbers.size(); });
    if (frames.empty()) continue;
    for (auto& frame : frames) frame = numbers[frame];
    auto& merged = counts_of(std::move(frames));
    for (const auto& [process, samples] : counts) {
      if (process < other.processes.size() && samples > 0) merged.push_back({first + process, samples});
    }
  }
  for (const auto& problem : other.problems) add_problem(problem);
}

std::vector<Frame> simplify_stack(std::vector<Frame> frames) {
  const bool is_script = has_script_frames(frames);
  auto start = std::find_if(frames.begin(), frames.end(), [&](const Frame& frame) {
    return is_script ? frame.is_script() : frame.function == "main";
  });
  if (start == frames.end()) {
    // A thread starts in the C library, and a program in _start, whose name may have been stripped.
    const auto is_system = [](const Frame& frame) { return runtime_of(frame) == Runtime::kSystem; };
    const bool has_entry = frames.size() > 1 && frames[1].function == "__libc_start_main";
    start = std::find_if_not(frames.begin() + (has_entry ? 1 : 0), frames.end(), is_system);
  }
  std::vector<Frame> kept;
  for (auto frame = start == frames.end() ? frames.begin() : start; frame != frames.end(); ++frame) {
    const auto call = mpi_call_of(*frame);
    if (!call.empty()) {
      kept.push_back({call, frame->module});
      break;
    }
    frame->offset = 0;
    if (frame->function.empty()) frame->function = frame->module == "?" ? "[generated code]" : frame->module;
    if (kept.empty() || kept.back().function != frame->function || frame->function != frame->module) {
      kept.push_back(std::move(*frame));
    }
  }
  const auto innermost =
      std::find_if(kept.rbegin(), kept.rend(), [](const Frame& frame) { return !frame.file.empty(); });
  const auto own = own_frame(kept);
  for (auto frame = innermost == kept.rend() ? innermost : innermost + 1; frame != kept.rend(); ++frame) {
    if (own < kept.size() && &*frame == &kept[own]) continue;
    // Many functions of a script have one name, and their files tell them apart.
    if (!frame->is_script()) frame->file.clear();
    frame->line = 0;
  }
  return kept;
}

}  // namespace jobtop
