#include "collector/logs/log_follower.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "common/base/strings.hpp"

namespace jobtop {

void LogFollower::find_files(const LogSources& sources, Seconds now) {
  auto files = find_job_files(*kernel_, sources);
  auto known = std::exchange(logs_, {});
  for (auto& file : files.logs) {
    const auto same =
        std::find_if(known.begin(), known.end(), [&](auto& log) { return log.file.facts.id == file.facts.id; });
    if (same == known.end()) {
      logs_.push_back({file, {file.path, pattern_}});
    } else {
      same->file = std::move(file);
      logs_.splice(logs_.end(), known, same);
    }
  }
  if (input_ &&
      (!files.input || files.input->facts.id != input_->file.facts.id || files.input->pid != input_->file.pid)) {
    input_.reset();
  }
  const auto reader = std::find(sources.workers.begin(), sources.workers.end(), files.input ? files.input->pid : 0);
  if (files.input && !input_ && reader != sources.workers.end()) {
    input_ = {
        *files.input, {0, true}, sources.worker_starts[static_cast<std::size_t>(reader - sources.workers.begin())]};
  }
  found_at_ = now;
}

bool LogFollower::catch_up(Log& log, Seconds now) {
  constexpr Bytes kHeadBytes = 32 * kKiB;
  constexpr Bytes kTailBytes = 64 * kKiB;
  constexpr Bytes kPieceBytes = 16 * kKiB;
  const auto facts = kernel_->facts_of(log.file.handle());
  if (!facts || facts->id != log.file.facts.id) return false;
  if (facts->size < log.read_to) log = {log.file, {log.file.path, pattern_}};
  auto at = log.read_to.value_or(0);
  if (at < facts->size && !log.digest.is_data()) {
    const auto file = kernel_->open_file(log.file.handle());
    std::string piece;
    const auto read_until = [&](Bytes end) {
      while (at < end) {
        // A short piece comes first, so that the last one has whole errors and enough lines to compare.
        piece.resize((end - at - 1) % kPieceBytes + 1);
        const auto count = pread(file.get(), piece.data(), piece.size(), static_cast<off_t>(at));
        if (count <= 0) return;
        log.digest.feed({piece.data(), static_cast<std::size_t>(count)});
        at += static_cast<Bytes>(count);
      }
    };
    if (!log.read_to) read_until(std::min(facts->size, kHeadBytes));
    if (const auto tail = saturating_sub(facts->size, log.read_to ? kPieceBytes : kTailBytes); tail > at) {
      log.digest.skip();
      at = tail;
    }
    read_until(facts->size);
  }
  // A file server's clock may differ from ours, but what is new was written since the last look.
  log.digest.date(now, std::clamp(now - facts->age, log.read_to ? log.looked_at : -1e9, now), facts->size);
  log.read_to = facts->size;
  log.looked_at = now;
  return true;
}

std::optional<JobProgress> LogFollower::progress_through_input(Seconds now) {
  const auto position = input_ ? input_->file.position(*kernel_) : std::nullopt;
  if (!input_ || !position || *position >= input_->file.facts.size ||
      kernel_->link_target(input_->file.handle()) != input_->file.path) {
    return std::nullopt;
  }
  auto& [file, count, started_at] = *input_;
  if (count.note(static_cast<double>(*position), std::nullopt)) count.date(now);
  const auto life = now - started_at;
  const auto pace = count.pace(life, false);
  if (!pace || count.has_restarted() || count.rises() < 3 || now - count.time().value_or(0) > 10) return std::nullopt;
  // Reading this file once must be about all that the process has done, or it is one file or one pass of many.
  const auto& seen = count.best_series();
  if (seen.size() < 2 || count.done() / seen.pace().per_second < life / 2) return std::nullopt;
  JobProgress progress{count.done(), static_cast<double>(file.facts.size), "bytes", ProgressBasis::kInputFile,
                       fmt::format("how far it has read {}", base_name(file.path))};
  forecast_end(*pace, 0, progress);
  return progress;
}

std::string LogFollower::read_program_input(Pid pid, const std::string& path) {
  const auto [entry, is_new] = program_inputs_.try_emplace(path);
  const auto handle =
      path == "-" ? process_path(pid, "fd/0") : process_path(pid, path.starts_with('/') ? "root" : "cwd/") + path;
  // Opening a pipe would take the program's input.
  if (const auto facts = is_new ? kernel_->facts_of(handle) : std::nullopt; facts && facts->size <= 64 * kKiB) {
    entry->second = kernel_->read_slowly(handle, facts->size).value_or("");
  }
  return entry->second;
}

LogReading LogFollower::look(LogSources sources) {
  constexpr Seconds kSearchPeriod = 10;
  const auto now = kernel_->now();
  const auto worker = sources.workers.empty() ? 0 : sources.workers.front();
  if (std::exchange(worker_, worker) != worker) {
    found_at_.reset();
    program_inputs_.clear();
  }
  if (!found_at_ || now - *found_at_ > kSearchPeriod) find_files(sources, now);
  sources.writer.inputs.read = [&](const std::string& path) { return read_program_input(worker, path); };

  std::vector<LogState> states;
  auto best = progress_through_input(now);
  for (auto& log : logs_) {
    if (!catch_up(log, now)) {
      found_at_.reset();
      continue;
    }
    if (log.digest.is_data()) continue;
    // Python's buffer has 128 KB since 3.14, and C's is as large as a block of the file system.
    auto state =
        log.digest.state(sources.writer, std::max((sources.is_python ? 128 : 8) * kKiB, log.file.facts.block_bytes));
    state.pid = worker;
    if (!state.last_line.empty()) states.push_back(std::move(state));
    const auto progress = log.digest.progress(sources.writer);
    if (progress && (!best || progress->tells_more_than(*best))) best = progress;
  }
  return {now, states.empty() ? Rare<LogState>() : merge_logs(states), best ? *best : Rare<JobProgress>()};
}

}  // namespace jobtop
