#include "common/logs/counts.hpp"

#include <cmath>

#include "common/base/strings.hpp"
#include "common/logs/line_shape.hpp"
#include "common/logs/log_lines.hpp"

namespace jobtop {
namespace {

bool take_mark(std::string_view& text, std::string_view mark) {
  const auto rest = text.substr(std::min(text.find_first_not_of(' '), text.size()));
  if (!rest.starts_with(mark)) return false;
  text = rest.substr(std::min(rest.find_first_not_of(' ', mark.size()), rest.size()));
  return true;
}

// tqdm may write 1200 as "1.20k".
std::optional<double> take_scaled(std::string_view& text) {
  const auto number = take_number(text);
  for (const auto& [prefix, factor] : {std::pair('k', 1e3), {'m', 1e6}, {'g', 1e9}}) {
    if (!number || !text.starts_with(prefix) || (text.size() > 1 && is_letter(text[1]))) continue;
    text.remove_prefix(1);
    return *number < 1e4 ? std::optional(*number * factor) : std::nullopt;
  }
  return number;
}

// " [1:01:30<"
std::optional<Seconds> elapsed_of_bar(std::string_view text) {
  if (!take_mark(text, "[")) return std::nullopt;
  Seconds elapsed = 0;
  for (int part = 0; part < 3; ++part) {
    const auto number = take_number(text);
    if (!number) break;
    elapsed = elapsed * 60 + *number;
    if (take_mark(text, "<")) return elapsed;
    if (!take_mark(text, ":")) break;
  }
  return std::nullopt;
}

std::string_view singular(std::string_view word) {
  if (word.ends_with("ches")) return word.substr(0, word.size() - 2);
  return word.ends_with('s') && !word.ends_with("ss") ? word.substr(0, word.size() - 1) : word;
}

bool is_work_noun(std::string_view word) {
  return word.ends_with("step") || word.ends_with("iter") ||
         is_one_of(word,
                   {"iteration", "epoch",  "fold",  "batch",  "sample",      "frame",     "cycle",    "generation",
                    "round",     "file",   "chunk", "block",  "trial",       "run",       "sweep",    "episode",
                    "replicate", "update", "item",  "record", "simulation",  "image",     "row",      "case",
                    "day",       "year",   "event", "tile",   "permutation", "bootstrap", "sequence", "point"});
}

bool is_progress_word(std::string_view word) {
  return is_one_of(word, {"progress", "processed", "processing", "complete", "completed", "finished", "done"});
}

bool is_aside(std::string_view name) {
  const auto starts = {"evaluat",    "validat", "download", "fetching", "loading",
                       "extracting", "tokeniz", "warm",     "saving"};
  return is_one_of(name, {"eval", "val", "valid", "test", "testing", "sanity", "map", "filter", "writing"}) ||
         std::any_of(starts.begin(), starts.end(), [&](auto* start) { return name.starts_with(start); });
}

bool speaks_of_convergence(std::string_view text) {
  const auto names = names_in(text);
  return std::any_of(names.begin(), names.end(), [](std::string_view name) {
    return name.starts_with("resid") || name.starts_with("converg") ||
           is_one_of(name, {"res", "tol", "tolerance", "rms", "delta", "scf", "patience"});
  });
}

// "shard 3: ", "chr7: ", "a12.fastq: ". A figure such as "loss 0.31" or "lr=5" names none.
bool names_an_item(std::string_view label) {
  const auto parts = words(label, " :|");
  return !parts.empty() && !contains(label, "=") && std::any_of(parts.begin(), parts.end(), [](std::string_view part) {
    return std::any_of(part.begin(), part.end(), is_digit) && !(contains(part, ".") && parse_real(part));
  });
}

// "07/2019", or a day or week of that year. A real total of that size is mostly a round number.
bool is_date(const Count& count) {
  const bool is_round = std::fmod(count.total, 50) == 0;
  const bool is_of_time = count.noun.empty() || count.noun == "day";
  return !count.is_bar && count.total >= 1900 && count.total <= 2100 &&
         (is_of_time ? count.done <= (is_round ? 12 : 366) : !is_round && count.done <= 12);
}

// The word next to a count, with at most punctuation between them.
std::string_view word_before(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" :=#[(") + 1);
  return text.empty() || !is_letter(text.back()) ? "" : names_in(text).back();
}

std::string_view word_behind(std::string_view text) {
  text = trim(text);
  return text.empty() || !is_letter(text.front()) ? "" : names_in(text).front();
}

// Says what it counts, and returns whether that is work.
bool name_count(Count& count, std::string_view before, std::string_view after) {
  const auto names = names_in(before);
  if (std::any_of(names.begin(), names.end(), is_aside) || (count.elapsed && contains(after, "b/s"))) {
    count.role = CountRole::kAside;
  }
  const auto label = count.elapsed && !names.empty() ? names.back() : word_before(before);
  // A bar's own percentage is no epoch's number.
  const auto percent = count.elapsed ? before.rfind('%') : std::string_view::npos;
  const auto title = percent == std::string_view::npos
                         ? before
                         : before.substr(0, before.find_last_not_of("0123456789", percent - 1) + 1);
  for (const auto* shape : {"epoch {done}", "epoch: {done}", "epoch [{done}", "epoch: [{done}", "epoch={done}"}) {
    if (const auto epoch = count.epoch ? std::nullopt : match_shape(shape, title)) count.epoch = epoch->done;
  }
  for (const auto word : {label, word_behind(after)}) {
    if (count.noun.empty() && is_work_noun(singular(word)) && !(count.epoch && singular(word) == "epoch")) {
      count.noun = singular(word);
    }
  }
  if (count.role == CountRole::kWork && is_one_of(count.noun, {"epoch", "fold"})) count.role = CountRole::kRounds;
  const bool is_bracketed = before.ends_with('[') && (count.epoch || names.empty());
  count.is_bar = count.elapsed || (trim(before).empty() && (after.starts_with(" [") || after.starts_with(" ━")));
  const auto announces = [](std::string_view name) {
    return is_one_of(name, {"processing", "starting", "start", "running", "begin"});
  };
  count.has_only_begun =
      !count.is_bar && (std::any_of(names.begin(), names.end(), announces) ||
                        (count.role == CountRole::kRounds && names.size() == 1 && trim(after).empty()));
  count.may_end_early = is_one_of(count.noun, {"iteration", "cycle", "sweep"}) || count.noun.ends_with("iter") ||
                        speaks_of_convergence(before) || speaks_of_convergence(after);
  if (count.is_bar) {
    count.label_kind = kind_of_line(title);
    count.names_an_item = !count.epoch && names_an_item(title);
  }
  // A bar's label may change with every step.
  if (count.is_bar && count.role != CountRole::kRounds) count.noun.clear();
  return count.is_bar || is_bracketed || !count.noun.empty() || is_progress_word(label) ||
         is_progress_word(word_behind(after));
}

}  // namespace

std::vector<Count> counts_in(std::string_view original) {
  constexpr std::size_t kMostCandidates = 6;
  std::vector<Count> counts;
  if (original.find_first_of("/%") == std::string_view::npos && !contains(original, " of ")) return counts;
  const auto text = lower_case(original);
  const std::string_view line = text;
  std::optional<Count> share;
  std::size_t candidates = 0;
  for (std::size_t at = 0; at < line.size() && candidates < kMostCandidates; ++at) {
    const char last = at > 0 ? line[at - 1] : ' ';
    if (!is_digit(line[at]) || is_digit(last) || is_letter(last) || contains("./,-_", {&last, 1})) continue;
    const auto before = line.substr(0, at);
    auto rest = line.substr(at);
    const auto done = take_scaled(rest);
    const bool has_slash = rest.starts_with('/');
    if (done && take_mark(rest, "%")) {
      ++candidates;
      // R's bar is "|====    |  45%".
      Count count{*done, 100, "%", CountRole::kWork, trim(before).starts_with('|') && trim(before).ends_with('|')};
      const auto names = names_in(before);
      if (std::any_of(names.begin(), names.end(), is_aside)) count.role = CountRole::kAside;
      if (*done <= 100 &&
          (count.is_bar || is_progress_word(word_before(before)) || is_progress_word(word_behind(rest)))) {
        share = count;
      }
    } else if (done && (take_mark(rest, "/") || take_mark(rest, "of ") || take_mark(rest, "out of "))) {
      ++candidates;
      const auto total = take_scaled(rest);
      if (!total || *total <= 1 || *done > *total || rest.starts_with('/')) continue;
      Count count{.done = *done, .total = *total, .elapsed = elapsed_of_bar(rest)};
      if (name_count(count, before, rest) && !(has_slash && is_date(count))) counts.push_back(std::move(count));
    }
  }
  if (counts.empty() && share) counts.push_back(*share);
  return counts;
}

}  // namespace jobtop
