// Every rank of a launch stays inside one call of MPI.

#include <fmt/format.h>
#include <algorithm>
#include <set>

#include "common/base/strings.hpp"
#include "viewer/diagnosis/findings/stalls.hpp"
#include "viewer/model/rank_work.hpp"

namespace jobtop {
namespace {

// One profile of a second has been taken by then.
constexpr Seconds kLeastStay = 1.5;

constexpr std::string_view kFinalize = "MPI_Finalize";

enum class CallClass : std::uint8_t { kReceives, kSends, kEither, kCollective, kSlowAnyway };

std::string_view function_of(std::string_view call) { return call.substr(0, call.find(' ')); }

CallClass class_of(std::string_view function) {
  if (is_one_of(function, {"MPI_Recv", "MPI_Probe", "MPI_Mprobe"})) return CallClass::kReceives;
  if (is_one_of(function, {"MPI_Send", "MPI_Ssend", "MPI_Rsend"})) return CallClass::kSends;
  for (const auto* prefix : {"MPI_Wait", "MPI_Test", "MPI_Sendrecv", "MPI_Iprobe", "MPI_Win_"}) {
    if (function.starts_with(prefix)) return CallClass::kEither;
  }
  const bool is_slow =
      function.starts_with("MPI_File_") || function.starts_with("MPI_Init") || contains(function, "spawn");
  return is_slow ? CallClass::kSlowAnyway : CallClass::kCollective;
}

// After how long these calls, from which no rank has returned, are a deadlock; nothing if they need never be.
std::optional<Seconds> deadlock_timeout(const std::vector<MpiStay>& stays, bool moves_nothing,
                                        const Thresholds& limits) {
  std::set<CallClass> classes;
  std::set<std::string_view> functions;
  for (const auto& stay : stays) classes.insert(class_of(*functions.insert(function_of(stay.call)).first));
  const auto has = [&](CallClass wanted) { return classes.contains(wanted); };
  // A sender and a receiver may be passing much data, or many messages.
  if (has(CallClass::kSlowAnyway) || has(CallClass::kEither) || (has(CallClass::kSends) && has(CallClass::kReceives))) {
    return std::nullopt;
  }
  if (has(CallClass::kSends) || has(CallClass::kReceives)) return limits[kOddRankSeconds];
  if (functions.size() == 1) return std::nullopt;
  // Ranks leave a slow collective at different times, and then wait in the next. That moves data, though.
  return limits[moves_nothing || functions.contains(kFinalize) ? kOddRankSeconds : kStallSeconds];
}

// No rank reads, writes or touches new memory, no link carries much, and the work is past its start.
bool moves_nothing(const LaunchWork& launch, const Thresholds& limits) {
  return std::all_of(launch.parts.begin(), launch.parts.end(), [&](const LaunchWork::Part& part) {
    const auto& report = *part.node->report;
    return report.summary.spinning_for >= kLeastStay && report.summary.work_age >= limits[kStallSeconds] &&
           std::none_of(report.state.links.begin(), report.state.links.end(),
                        [](auto& link) { return link.sent_bytes_per_second > static_cast<float>(kMiB); });
  });
}

// The fewest first. Empty unless they account for nearly every rank of each node.
std::vector<MpiStay> stays_of(const LaunchWork& launch) {
  std::map<std::string_view, MpiStay> by_call;
  for (const auto& part : launch.parts) {
    const auto& report = *part.node->report;
    if (part.group->mpi_calls.empty() || (report.state.gpu_may_be_busy() && report.summary.gpus_spin_for <= 0)) {
      return {};
    }
    for (const auto& stay : part.group->mpi_calls) {
      auto& all = by_call.try_emplace(stay.call, stay).first->second;
      all.ranks |= stay.ranks;
      all.duration = std::min(all.duration, stay.duration);
    }
  }
  std::vector<MpiStay> stays;
  stays.reserve(by_call.size());
  for (auto& entry : by_call) stays.push_back(std::move(entry.second));
  std::stable_sort(stays.begin(), stays.end(), [](auto& a, auto& b) {
    const auto order = [](const MpiStay& stay) {
      return std::pair(stay.ranks.size(), class_of(function_of(stay.call)));
    };
    return order(a) < order(b);
  });
  return stays;
}

// Those that are in MPI too, but whose call no profile has caught.
IdSet ranks_without_call(const LaunchWork& launch, const std::vector<MpiStay>& stays) {
  IdSet ranks;
  for (const auto& part : launch.parts) ranks |= part.group->ranks;
  for (const auto& stay : stays) ranks = ranks - stay.ranks;
  return ranks;
}

struct StuckCalls {
  std::vector<MpiStay> stays;
  // Those of the first.
  std::vector<std::string> nodes;
  IdSet unseen;
  Seconds duration = 0;
  // The calls cannot complete each other, and have lasted long enough to be sure of that.
  bool conflict = false;
  bool is_sure = false;
  bool is_unsettled = false;
};

std::optional<StuckCalls> measure_stuck_calls(const JobState& state, const Thresholds& limits) {
  for (const auto& entry : work_by_launch(state)) {
    const auto& launch = entry.second;
    const auto stays = stays_of(launch);
    Seconds duration = kEndless;
    for (const auto& stay : stays) duration = std::min(duration, stay.duration);
    const auto timeout = deadlock_timeout(stays, moves_nothing(launch, limits), limits);
    if (stays.empty() || duration < (timeout ? kLeastStay : limits[kOddRankSeconds])) continue;

    const bool is_sure = timeout && duration >= *timeout * kDurationTolerance;
    StuckCalls stuck{.stays = stays,
                     .unseen = ranks_without_call(launch, stays),
                     .duration = duration,
                     .conflict = timeout.has_value(),
                     .is_sure = is_sure,
                     .is_unsettled = !is_sure && timeout && *timeout <= limits[kOddRankSeconds]};
    for (const auto& part : launch.parts) {
      if (part.group->ranks.intersects(stays.front().ranks)) stuck.nodes.push_back(part.node->name);
    }
    return stuck;
  }
  return std::nullopt;
}

std::string describe_stays(const std::vector<MpiStay>& stays, bool are_all) {
  constexpr std::size_t kMostTold = 3;
  std::vector<std::string> parts;
  for (const auto& stay : stays) {
    const bool is_last = &stay == &stays.back();
    if (parts.size() + 1 >= kMostTold && !is_last) continue;
    const auto count = stay.ranks.size();
    const auto who = !is_last || count == 1 || stays.size() > kMostTold ? describe_ranks(stay.ranks)
                     : !are_all          ? fmt::format("{} {}", count, stays.size() == 1 ? "ranks" : "others")
                     : stays.size() == 1 ? (count == 2 ? "both ranks" : fmt::format("all {} ranks", count))
                                         : fmt::format("the other {}", count);
    parts.push_back(fmt::format("{} {} in {}", who, count == 1 ? "is" : "are", stay.call));
  }
  return join(parts, "; ") + (stays.size() > kMostTold ? "; the rest are in other calls" : "");
}

Finding describe_stuck_calls(const JobState& state, const StuckCalls& stuck) {
  const auto& stays = stuck.stays;
  const auto* doubt = stuck.is_sure ? "" : "probably ";
  Finding finding{.kind = kStalled.id,
                  .severity = stuck.is_sure ? Severity::kWarning : Severity::kInfo,
                  .nodes = stuck.nodes,
                  .ranks = stays.front().ranks,
                  .summary = describe_stays(stays, stuck.unseen.empty()),
                  .variant = stuck.conflict ? FindingVariant::kHang : FindingVariant::kPlain,
                  .action = RemedyAction::kStacks,
                  .is_unsettled = stuck.is_unsettled};
  finding.figures = {{"still_seconds", stuck.duration}};
  finding.evidence =
      fmt::format("No rank has been seen outside its call for {}. MPI spins while it waits, so they look busy.{}",
                  spoken_duration(stuck.duration), stuck.conflict ? "" : " A long transfer looks the same.");
  if (!stuck.unseen.empty()) {
    finding.evidence += fmt::format(" The call of {} is not known yet.", describe_ranks(stuck.unseen));
  }
  if (stuck.conflict) finding.cause = fmt::format("These calls cannot complete each other: {}a deadlock.", doubt);
  finding.remedy =
      fmt::format("{}See the callers with {}; then {} --rank {}",
                  stuck.conflict ? "Make every rank send, receive and call collectives in matching order. " : "",
                  command_for(state, "stacks"), command_for(state, "gdb"), finding.ranks.ranges().front().first);
  const auto leavers =
      std::find_if(stays.begin(), stays.end(), [](auto& stay) { return function_of(stay.call) == kFinalize; });
  if (stuck.conflict && leavers != stays.end()) {
    finding.cause = fmt::format("The others wait for {}, which only waits in {} for them to end too: {}a deadlock.",
                                describe_ranks(leavers->ranks), kFinalize, doubt);
    finding.remedy = fmt::format("Read in {} why it gave up. After an error, call MPI_Abort in place of {}.",
                                 log_of(state), kFinalize);
    finding.action = RemedyAction::kLog;
  }
  return finding;
}

}  // namespace

std::optional<Finding> find_mpi_deadlock(const JobState& state, const Thresholds& limits) {
  const auto stuck = measure_stuck_calls(state, limits);
  return stuck ? std::optional(describe_stuck_calls(state, *stuck)) : std::nullopt;
}

}  // namespace jobtop
