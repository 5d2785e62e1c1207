#include "collector/service/supervision.hpp"

#include <csignal>

#include "tests/support/checks.hpp"

namespace jobtop {
namespace {

class Supervising : public testing::Test {
 protected:
  Supervising() { supervision.hear(Configure{.orphan_seconds = 60, .memory_reserve = 6 * kMiB}, 0); }

  // Kills each collector after `life`, and returns how many there were in ten minutes.
  int count_collectors(Seconds life) {
    int count = 0;
    for (Seconds now = 0; now < 600; ++now) {
      if (!supervision.take_turn_to_start(now)) continue;
      ++count;
      EXPECT_FALSE(supervision.take_turn_to_start(now += life));
      supervision.note_collector_end(128 + SIGKILL, now);
    }
    return count;
  }
  Goodbye goodbye() const { return supervision.goodbye().value_or(Goodbye{ExitReason::kNothingLeft}); }
  static MemoryLimit with_room(Bytes bytes) { return {LimitScope::kJob, "", 8 * kGiB, 8 * kGiB - bytes}; }

  Supervision supervision{0};
};

TEST_F(Supervising, StartsNothingUntilItIsToldWhatToWatch) {
  EXPECT_FALSE(Supervision(0).take_turn_to_start(1));
  EXPECT_FALSE(Supervision(0).room_due_at());
  EXPECT_TRUE(supervision.take_turn_to_start(1));
}

TEST_F(Supervising, GivesUpOnACollectorThatKeepsDying) {
  EXPECT_EQ(count_collectors(1), 6);
  EXPECT_THAT(goodbye().text, HasSubstr("killed by SIGKILL again and again"));
}

TEST_F(Supervising, ForgivesACollectorThatLivedAMinute) {
  EXPECT_EQ(count_collectors(61), 10);
  EXPECT_FALSE(supervision.is_over());
}

TEST_F(Supervising, AddsNothingToACollectorsOwnGoodbye) {
  supervision.take_turn_to_start(0);
  supervision.note_collector_end(0, 1);
  supervision.note_time(1000);
  EXPECT_TRUE(supervision.is_over());
  EXPECT_FALSE(supervision.goodbye());
}

TEST_F(Supervising, LeavesWhenTheViewerFallsSilent) {
  supervision.hear(StacksRequest(), 50);
  supervision.note_time(109);
  EXPECT_FALSE(supervision.is_over());
  supervision.note_time(111);
  EXPECT_THAT(goodbye().text, HasSubstr("heard nothing"));
}

TEST_F(Supervising, LooksMoreOftenAsMemoryFillsAndLeavesInTime) {
  supervision.note_room(with_room(kGiB), 10);
  EXPECT_EQ(supervision.room_due_at(), 11);
  supervision.note_room(with_room(10 * kMiB), 11);
  EXPECT_LT(supervision.room_due_at(), 11.03);
  EXPECT_FALSE(supervision.is_over());
  supervision.note_room(with_room(5 * kMiB), 12);
  EXPECT_EQ(goodbye().why, ExitReason::kLowMemory);
}

TEST_F(Supervising, TheJobsEndIsNotMistakenForWhatFollowsIt) {
  supervision.note_termination();
  supervision.note_room(with_room(0), 1);
  EXPECT_EQ(goodbye().why, ExitReason::kTerminated);
}

}  // namespace

}  // namespace jobtop
