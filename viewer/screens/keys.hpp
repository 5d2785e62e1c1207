// The one table that binds keys, and from which the help and the bottom bar are drawn.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace jobtop {

// A character, or one of these.
using Key = char32_t;
namespace key {
inline constexpr Key kEnter = U'\n';
inline constexpr Key kEscape = 27;
inline constexpr Key kBackspace = 127;
inline constexpr Key kUp = 0x110000;
inline constexpr Key kDown = kUp + 1;
inline constexpr Key kLeft = kUp + 2;
inline constexpr Key kRight = kUp + 3;
inline constexpr Key kPageUp = kUp + 4;
inline constexpr Key kPageDown = kUp + 5;
inline constexpr Key kHome = kUp + 6;
inline constexpr Key kEnd = kUp + 7;
constexpr Key function(unsigned number) { return kUp + 16 + number; }
}  // namespace key

enum class Action : std::uint8_t {
  kShowView,
  kStacks,
  kProfile,
  kNextView,
  kOpen,
  kBack,
  kUp,
  kDown,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
  kLeft,
  kRight,
  kPreviousNode,
  kNextNode,
  kGoTo,
  kSearch,
  kSearchAgain,
  kFilter,
  kTree,
  kThreads,
  kFold,
  kSortMenu,
  kSortByCpu,
  kSortByWait,
  kSortByMemory,
  kSortByTime,
  kSortByPid,
  kInvertSort,
  kColumns,
  kTag,
  kUntag,
  kFollow,
  kPause,
  kDebug,
  kRebind,
  kUndoRebind,
  kSignal,
  kShell,
  kAttach,
  kSave,
  kSeekBack,
  kSeekForward,
  kNextAlarm,
  kOtherLog,
  kHelp,
  kQuit,
};

struct KeyBinding {
  // Starts a section of the help, if not empty.
  std::string_view section;
  Action action;
  std::vector<Key> keys;
  std::string_view help;
  // For the bottom bar, if it has a place there; and the lower, the sooner it gets one.
  std::string_view label = {};
  int rank = 0;
  // For kShowView: which, in the list of views.
  std::size_t view = 0;
};

std::span<const KeyBinding> key_bindings();
// Null for a key that does nothing.
const KeyBinding* binding_of(Key key);
std::string name_of_key(Key key);

}  // namespace jobtop
