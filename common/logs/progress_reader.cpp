#include "common/logs/progress_reader.hpp"

#include <fmt/format.h>

#include "common/base/strings.hpp"
#include "common/logs/line_shape.hpp"

namespace jobtop {
namespace {

// The noun of the track that adds the fraction of an epoch to their number.
constexpr std::string_view kPartialRounds = "epoch and part";

template <std::size_t Size>
std::optional<ShapeFields> match_any(const std::array<std::string_view, Size>& shapes, std::string_view line) {
  for (const auto shape : shapes) {
    if (auto fields = match_shape(shape, line)) return fields;
  }
  return std::nullopt;
}

bool is_complaint(std::string_view line) {
  return contains_any(lower_case(line), {"warn", "retry", "fail", "not converge", "no convergence", "reject", "again"});
}

// What stands before a bar's percentage.
std::string_view label_of(std::string_view line) { return line.substr(0, line.rfind(':', line.find('%'))); }

std::string unit_of(const std::string& noun) {
  return noun.empty() || noun == "%" ? noun : noun + (noun.ends_with("ch") && noun != "epoch" ? "es" : "s");
}

}  // namespace

void forecast_end(const Pace& pace, Seconds age, JobProgress& progress) {
  constexpr Seconds kCentury = 3e9;
  if (pace.per_second <= 0 || pace.per_second > 1e14) return;
  progress.per_second = static_cast<float>(pace.per_second);
  if (!progress.total) return;
  const auto left_at = [&](double rate) { return (*progress.total - progress.done) / rate - age; };
  if (left_at(pace.per_second) < 0 || left_at(pace.per_second) > kCentury) return;
  progress.seconds_left = left_at(pace.per_second);
  if (pace.fastest) progress.least_seconds_left = std::max(0.0, left_at(*pace.fastest));
}

bool ProgressReader::Track::is_left_behind() const {
  return !is_current || lines_after > 3 * std::max(lines_between[0], lines_between[1]) + 5;
}

ProgressReader::Track& ProgressReader::add(const Count& count, ProgressBasis basis, const ProgressForm* program,
                                           const LogLine& line) {
  constexpr std::size_t kMostTracks = 12;
  auto track = std::find_if(tracks_.begin(), tracks_.end(), [&](const Track& other) {
    return other.basis == basis && other.program == program &&
           (basis != ProgressBasis::kCount || std::tie(other.count.noun, other.count.total, other.count.role) ==
                                                  std::tie(count.noun, count.total, count.role));
  });
  if (track == tracks_.end()) {
    if (tracks_.size() == kMostTracks) {
      tracks_.erase(std::max_element(tracks_.begin(), tracks_.end(), [](auto& a, auto& b) {
        return std::pair(a.is_finished(), a.lines_after) < std::pair(b.is_finished(), b.lines_after);
      }));
    }
    const bool follows_its_like = std::any_of(tracks_.begin(), tracks_.end(), [&](const Track& other) {
      return other.count.is_bar && other.count.label_kind == count.label_kind && other.is_finished();
    });
    track = tracks_.insert(tracks_.end(), {count, {count.done, !has_skipped_}, basis, program});
    track->is_one_of_many = count.is_bar && (follows_its_like || count.names_an_item);
  }
  // A label that changes as the bar goes on only names the present step.
  if (count.names_an_item && track->values.done() < count.done && track->values.rises() > 0 &&
      label_of(line.text) != label_of(track->line)) {
    track->is_one_of_many = false;
  }
  const bool was_lower = track->values.done() < count.done;
  if (was_lower && track->is_current && track->count.epoch && track->count.epoch < count.epoch) {
    track->spans_epochs = true;
  }
  const auto before = track->values.done();
  track->values.note(count.done, count.elapsed ? count.elapsed : timestamp_);
  if (track->values.done() != before) {
    track->lines_between = {track->lines_between[1], static_cast<std::uint32_t>(saturating_sub(track->lines_after, 1))};
  }
  track->lines_after = track->news_after = 0;
  track->count = count;
  track->line = line.text;
  track->is_nested = track->is_nested || line.is_nested;
  track->is_current = true;
  return *(latest_ = &*track);
}

bool ProgressReader::note_known(const LogLine& line) {
  for (std::size_t index = 0; index < programs_.size(); ++index) {
    const auto& program = *progress_forms()[index];
    auto& state = programs_[index];
    state.is_seen = state.is_seen || program.banner.empty() || match_shape(program.banner, line.text);
    if (!state.is_seen) continue;
    if (match_any(program.converges, line.text)) state.converges = true;
    if (const auto fields = match_any(program.totals, line.text)) state.total = fields->total;
    if (const auto fields = match_shape(program.clock, line.text)) state.clock = fields->clock;
    if (match_shape(program.rows_end, line.text)) state.is_paused = state.expects_row = false;
    if (match_any(program.other_rows, line.text)) state.is_paused = true;
    auto step = match_any(program.steps, line.text);
    if (!step && state.expects_row) step = match_shape(program.row, line.text);
    state.expects_row = match_shape(program.heading, line.text) || (state.expects_row && !program.has_single_rows);
    if (!step || !step->done || state.is_paused) continue;
    const Count count{.done = *step->done,
                      .total = step->total.value_or(state.total.value_or(0)),
                      .elapsed = step->clock ? step->clock : state.clock};
    add(count, ProgressBasis::kProgram, &program, line).hours_left = step->hours_left;
    return true;
  }
  return false;
}

void ProgressReader::note_general(Count count, const LogLine& line) {
  // Epochs inside folds are the folds' work.
  if (count.role == CountRole::kRounds && round_ && round_->noun != count.noun) count.role = CountRole::kWork;
  if (count.role == CountRole::kRounds) {
    round_ = count;
    has_rounds_ = true;
    if (count.done == 0) first_round_ = 0;
  } else if (round_ && !count.epoch) {
    count.epoch = round_->done;
  }
  if (count.has_only_begun) {
    count.done = std::max(0.0, count.done - (count.role == CountRole::kRounds ? first_round_ : 1));
  }
  auto* track = &add(count, ProgressBasis::kCount, nullptr, line);
  if (!round_ || count.role != CountRole::kWork || track->spans_epochs) return;
  if (inner_total_ == 0) inner_total_ = count.total;
  if (inner_total_ != count.total || tracks_.size() > 10) return;
  add({round_->done - first_round_ + count.done / count.total, round_->total, std::string(kPartialRounds),
       CountRole::kRounds},
      ProgressBasis::kCount, nullptr, line);
  latest_ = track;
}

void ProgressReader::note_remarks(std::string_view line) {
  const auto text = lower_case(line);
  leaves_out_work_ = leaves_out_work_ || contains_any(text, {"skip", "already", "resum", "restart", "up to date"});
  stops_early_ = stops_early_ || contains_any(text, {"early stop", "early_stop", "earlystop", "patience"});
}

void ProgressReader::note(const LogLine& line, bool is_finished) {
  note_remarks(line.text);
  if (const auto time = timestamp_of(line.text)) timestamp_ = time;
  if (is_finished && !tracks_.empty()) {
    for (auto& track : tracks_) ++track.lines_after;
    // Only the first few can make a difference.
    if (latest_->news_after <= latest_->lines_between[1] && !is_complaint(line.text)) ++latest_->news_after;
  }
  if (const auto fields = match_shape(pattern_.shape, line.text); fields && fields->done) {
    add({*fields->done, fields->total.value_or(pattern_.total)}, ProgressBasis::kSetting, nullptr, line);
  } else if (!note_known(line)) {
    for (auto& count : counts_in(line.text)) note_general(std::move(count), line);
  }
}

void ProgressReader::skip() {
  has_skipped_ = true;
  round_.reset();
  timestamp_.reset();
  for (auto& track : tracks_) {
    track.values.skip();
    track.is_current = false;
  }
  for (auto& state : programs_) {
    state.clock.reset();
    state.is_paused = false;
  }
}

void ProgressReader::date(Seconds time) {
  for (auto& track : tracks_) {
    // A count is as old as the file's last write only if it stands near the end.
    if (!track.is_left_behind()) track.values.date(time);
  }
  written_at_ = time;
}

const ProgressReader::Track* ProgressReader::whole_job() const {
  const Track* best = nullptr;
  const auto merit = [](const Track& track) {
    return std::tuple(track.basis, track.spans_epochs, track.count.noun == kPartialRounds,
                      track.count.role == CountRole::kRounds);
  };
  for (const auto& track : tracks_) {
    const auto& count = track.count;
    const bool is_inside_another =
        track.is_nested || track.is_one_of_many || track.values.has_restarted() ||
        (count.role == CountRole::kWork && (count.epoch || has_rounds_) && !track.spans_epochs);
    const bool is_part = track.basis == ProgressBasis::kCount &&
                         (count.role == CountRole::kAside || (is_inside_another && count.noun != kPartialRounds));
    // A single "file 3 of 80" may only say which task of an array this is.
    if (is_part || !track.is_current || track.values.rises() == 0 || track.is_finished()) continue;
    if (best == nullptr || merit(track) > merit(*best)) best = &track;
  }
  return best;
}

std::optional<JobProgress> ProgressReader::progress(Seconds now, const LogWriter& writer, bool is_buffered) const {
  const auto* track = whole_job();
  if (track == nullptr) return std::nullopt;
  const auto& values = track->values;
  const auto* program = track->program;
  const auto time = values.time().value_or(written_at_);
  JobProgress progress{
      .done = values.done(),
      .unit = unit_of(track->count.noun == kPartialRounds && round_ ? round_->noun : track->count.noun),
      .basis = track->basis,
      .may_end_early = track->count.may_end_early || stops_early_};
  if (track->count.total > values.done()) progress.total = track->count.total;
  progress.source = track->basis == ProgressBasis::kSetting ? "your pattern"
                    : track->count.is_bar                   ? "the progress bar"
                                                            : "the count";
  const auto has_option = [&](std::string_view option) {
    return !option.empty() && contains(writer.inputs.command, option);
  };
  if (program != nullptr) {
    progress.unit = program->unit;
    progress.source = fmt::format("{}'s lines", program->name);
    progress.may_end_early =
        programs_[static_cast<std::size_t>(std::ranges::find(progress_forms(), program) - progress_forms().begin())]
            .converges ||
        has_option(program->stop_option);
    const auto extent =
        read_extent(program->input, writer.inputs, values.is_from_start() ? values.first() : -1, values.done());
    if (extent && extent->start <= values.done() && values.done() < extent->end && extent->end - extent->start < 1e14) {
      progress.done -= extent->start;
      progress.total = extent->end - extent->start;
      progress.may_end_early = progress.may_end_early || extent->may_end_early;
    }
  }
  // A count that was written before the present program began is its script's.
  const bool is_own = program != nullptr && !program->runs_others;
  const auto started_at = is_own                                ? writer.started_at
                          : writer.driver_started_at + 1 < time ? writer.driver_started_at
                                                                : writer.script_started_at;
  if (time < started_at) return std::nullopt;
  // A known program starts its log anew, or says that it has been resumed; it always buffers.
  const auto pace = program != nullptr ? values.pace(time - started_at, has_option(program->resume_option))
                                       : values.pace(time - started_at, leaves_out_work_,
                                                     is_buffered || !values.time() ? 0 : now - time);
  if (!pace || (!values.time() && track->is_left_behind() && !track->count.elapsed)) return progress;
  // A count that has stood still for long has no pace. The known programs buffer their logs, which may take as long
  // again as it has so far.
  const auto longest_pause = std::max({60.0, 5 * values.step() / pace->per_second, 2 * values.best_series().longest_gap,
                                       (time - started_at) * (program != nullptr ? 1 : 0.1)});
  if (now - time > longest_pause) return progress;
  forecast_end(*pace, now - time, progress);
  if (track->hours_left && *track->hours_left < 1e6) {
    progress.seconds_left = std::max(0.0, *track->hours_left * 3600 - (now - time));
    if (pace->fastest) progress.least_seconds_left = *progress.seconds_left * pace->per_second / *pace->fastest;
  }
  return progress;
}

std::optional<OpenCount> ProgressReader::open_count(Seconds now, double lines_per_second,
                                                    const LogWriter& writer) const {
  constexpr std::uint32_t kLeastRises = 8;
  // Checkpoints and evaluations may have paused it in a time of which no gaps are known, but hardly for longer.
  constexpr Seconds kLongestUnseenPause = 1800;
  if (latest_ == nullptr || !latest_->is_current) return std::nullopt;
  const auto& track = *latest_;
  const auto& values = track.values;
  // One that counts from 0 ends a step short of its total.
  if (values.rises() < kLeastRises || values.done() + values.step() >= track.count.total) return std::nullopt;
  if (track.news_after > std::min(track.lines_between[0], track.lines_between[1])) return std::nullopt;
  const auto time =
      values.time().value_or(written_at_ - (lines_per_second > 0 ? track.lines_after / lines_per_second : 0));
  const auto active = time - writer.started_at;
  if (active <= 0) return std::nullopt;
  const auto& series = values.best_series();
  const auto usual_gap =
      series.span() >= 2 && series.size() > 3 ? values.step() / series.pace().per_second : active / values.rises();
  if (usual_gap > active) return std::nullopt;
  return OpenCount{quoted_part(track.line), now - time, usual_gap,
                   std::max({30 * usual_gap, 5 * std::min(series.longest_gap, active),
                             std::min(active - series.covered, kLongestUnseenPause)})};
}

}  // namespace jobtop
