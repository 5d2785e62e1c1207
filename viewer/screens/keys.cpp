#include "viewer/screens/keys.hpp"

#include <algorithm>
#include <array>

namespace jobtop {

std::span<const KeyBinding> key_bindings() {
  using key::function;
  static const std::vector<KeyBinding> bindings{
      {"Help", Verb::kHelp, {function(1), '?', 'h'}, "this list", "Help", 0},
      {"Views", Verb::kJobView, {'1'}, "job: verdict, nodes, processes"},
      {"", Verb::kNodeView, {'2'}, "node: every CPU, and memory"},
      {"", Verb::kPlacementView, {'3'}, "placement: who runs where"},
      {"", Verb::kProcessView, {'4'}, "process: threads and history"},
      {"", Verb::kFindingsView, {'5'}, "findings in full"},
      {"", Verb::kLogView, {'6', 'l'}, "the job's log"},
      {"", Verb::kNextView, {'\t'}, "next view"},
      {"", Verb::kOpen, {key::kEnter}, "open what is selected"},
      {"", Verb::kBack, {key::kEscape}, "back; clear the filter"},
      {"Moving", Verb::kUp, {key::kUp}, "up"},
      {"", Verb::kDown, {key::kDown}, "down"},
      {"", Verb::kPageUp, {key::kPageUp}, "a page up"},
      {"", Verb::kPageDown, {key::kPageDown}, "a page down"},
      {"", Verb::kHome, {key::kHome}, "to the top"},
      {"", Verb::kEnd, {key::kEnd}, "to the end"},
      {"", Verb::kLeft, {key::kLeft}, "scroll left; replay: step back"},
      {"", Verb::kRight, {key::kRight}, "scroll right; replay: step"},
      {"", Verb::kPreviousNode, {'['}, "previous node"},
      {"", Verb::kNextNode, {']'}, "next node"},
      {"", Verb::kGoTo, {':'}, "go to a rank, node or @time"},
      {"Table", Verb::kSearch, {function(3), '/'}, "search, also the log", "Search", 3},
      {"", Verb::kSearchAgain, {'n'}, "next match"},
      {"", Verb::kFilter, {function(4), '\\'}, "filter", "Filter", 5},
      {"", Verb::kTree, {function(5), 't'}, "tree", "Tree", 6},
      {"", Verb::kSortMenu, {function(6), '>', '<'}, "sort by any column", "Sort", 4},
      {"", Verb::kSortByCpu, {'P'}, "sort by CPU%"},
      {"", Verb::kSortByWait, {'W'}, "sort by WAIT%"},
      {"", Verb::kSortByMemory, {'M'}, "sort by memory"},
      {"", Verb::kSortByTime, {'T'}, "sort by CPU time"},
      {"", Verb::kSortByPid, {'N'}, "sort by PID"},
      {"", Verb::kInvertSort, {'I'}, "invert the order"},
      {"", Verb::kThreads, {'H'}, "threads, also in stacks"},
      {"", Verb::kFold, {'z'}, "fold alike ranks, or frames"},
      {"", Verb::kColumns, {function(2), 'C', 'S'}, "choose columns", "Columns", 8},
      {"", Verb::kTag, {' '}, "tag a process"},
      {"", Verb::kUntag, {'U'}, "untag all"},
      {"", Verb::kFollow, {'F'}, "follow the process, or the log"},
      {"", Verb::kPause, {'Z', 'p'}, "pause"},
      {"Acting on the job", Verb::kDebug, {'g'}, "gdb on the selected or tagged", "gdb", 1},
      {"", Verb::kStacks, {'b'}, "merged stacks of all ranks", "Stacks", 1},
      {"", Verb::kRebind, {'a'}, "repair a pile-up (asks first)", "Rebind", 2},
      {"", Verb::kUndoRebind, {'u'}, "undo that"},
      {"", Verb::kSignal, {function(9), 'k'}, "send a signal (asks first)", "Signal", 7},
      {"", Verb::kShell, {'s'}, "a shell on the node, in the job"},
      {"", Verb::kAttach, {'A'}, "sattach to the process's step"},
      {"", Verb::kOtherLog, {'e'}, "log: switch stdout and stderr"},
      {"Recordings", Verb::kSave, {'w'}, "save the history so far"},
      {"", Verb::kSeekBack, {'-'}, "replay: seek back"},
      {"", Verb::kSeekForward, {'+', '='}, "replay: seek forward"},
      {"", Verb::kNextAlarm, {'j'}, "replay: jump to next finding"},
      {"Leaving", Verb::kQuit, {'q', function(10)}, "quit; the job runs on", "Quit", 0},
  };
  return bindings;
}

std::optional<Verb> verb_of(Key key) {
  for (const auto& binding : key_bindings()) {
    if (std::find(binding.keys.begin(), binding.keys.end(), key) != binding.keys.end()) return binding.verb;
  }
  return std::nullopt;
}

std::string name_of_key(Key key) {
  constexpr std::array kMoves{"Up", "Down", "Left", "Right", "PgUp", "PgDn", "Home", "End"};
  if (key > key::function(0)) return "F" + std::to_string(key - key::function(0));
  if (key >= key::kUp) return kMoves.at(key - key::kUp);
  return key == key::kEnter    ? "Enter"
         : key == key::kEscape ? "Esc"
         : key == '\t'         ? "Tab"
         : key == ' '          ? "Space"
                               : std::string(1, static_cast<char>(key));
}

}  // namespace jobtop
