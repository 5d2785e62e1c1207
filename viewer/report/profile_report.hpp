// A profile as a table of functions, as folded stacks and as text.
#pragma once

#include "common/base/id_set.hpp"
#include "common/model/profile.hpp"

namespace jobtop {

struct HotFunction {
  std::string name;
  // Its hottest line, "wave.c:12"; for a call into a library, where it is called most. Empty without debug information.
  std::string location;
  Percent self_percent = 0;
  Percent total_percent = 0;
  // With what it calls, of the time of the slow ranks and of the others; 0 unless there are slow ones.
  Percent slow_percent = 0;
  Percent typical_percent = 0;
  // Of a script's function: the library calls that its self_percent includes, the largest first.
  std::vector<std::pair<Percent, std::string>> library_calls;
  // It is deep inside a library that a script calls.
  bool is_folded = false;
};

struct ProfileSummary {
  float samples = 0;
  // In the order of Profile::processes.
  std::vector<float> samples_by_process;
  // Those that wait much less in MPI than the others.
  RankSet slow_ranks;
  // The hottest first.
  std::vector<HotFunction> functions;
};
// With `folds`, time in a library counts as that of the script's function which has called it.
ProfileSummary summarise(const Profile& profile, bool folds = true);

// Functions from the outermost in, and their samples.
std::map<std::vector<std::string>, float> fold_profile(const Profile& profile);
// "main;solve;react 480", as flamegraph.pl reads it. Safe to print.
std::string folded_stacks(const Profile& profile);
struct ProfileLine {
  enum Role : std::uint8_t { kPlain, kNote, kHeading };
  // Raw.
  std::string text;
  Role role = kPlain;
};
// With at most that many functions.
std::vector<ProfileLine> describe_profile(const Profile& profile, std::size_t most_functions, bool folds = true);

}  // namespace jobtop
