#include "common/base/strings.hpp"
#include "common/wire/codec.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/simulator.hpp"

namespace jobtop {
namespace {

struct Received {
  std::vector<std::string> data;
  std::vector<std::string> text;
  int other_versions = 0;
  FrameReader reader{true,
                     {[this](Message&& message) { data.push_back(std::get<RelayData>(message.body).bytes); },
                      [this](std::string_view line) { text.emplace_back(line); }, [this] { ++other_versions; }}};
};

TEST(Frames, SurviveBeingTornAndInterleavedBySrun) {
  EXPECT_TRUE(rc::check([](const std::string& seed, std::uint8_t chunk) {
    std::string large;
    for (int copy = 0; copy < 60; ++copy) large += seed;
    const auto first = label_as_srun(0, frame_of({"n1", RelayData{large}}));
    const auto cut = first.find('\n') + 1;
    const auto stream = first.substr(0, cut) + "srun: a warning\n" +
                        label_as_srun(1, frame_of({"n2", RelayData{seed}})) + first.substr(cut);
    Received received;
    for (std::size_t at = 0; at < stream.size(); at += chunk + 1U) received.reader.feed(stream.substr(at, chunk + 1U));
    RC_ASSERT(std::is_permutation(received.data.begin(), received.data.end(), std::vector{large, seed}.begin()));
    RC_ASSERT(received.data.size() == 2U);
    RC_ASSERT(received.reader.damaged_frames() == 0U);
  }));
}

TEST(Frames, NeverDeliverADamagedMessage) {
  EXPECT_TRUE(rc::check([](const std::string& payload, char noise) {
    auto frame = frame_of({"n1", RelayData{payload}});
    frame[*rc::gen::inRange<std::size_t>(0, frame.size() - 1)] = noise;
    Received received;
    received.reader.feed("0: " + frame + "0: " + frame_of({"n1", RelayData{"next"}}));
    RC_ASSERT(received.data.back() == "next");
    RC_ASSERT((received.data.size() == 1U || received.data.front() == payload));
  }));
}

TEST(Frames, SkipBannersAndNoticeOtherVersions) {
  Received received;
  received.reader.feed("0: Welcome\r\n0: no newline" + frame_of({"n1", RelayData{"x"}}) + "0: @jobtop9:AAAA;\n");
  EXPECT_THAT(received.data, ElementsAre("x"));
  EXPECT_THAT(received.text, ElementsAre("Welcome"));
  EXPECT_EQ(received.other_versions, 1);
}

TEST(Frames, DropAnEndlessLine) {
  Received received;
  const std::string megabyte(kMiB, 'A');
  for (int count = 0; count < 20; ++count) received.reader.feed(megabyte);
  received.reader.feed("\n0: " + frame_of({"n1", RelayData{"x"}}));
  EXPECT_THAT(received.data, ElementsAre("x"));
  EXPECT_EQ(received.reader.damaged_frames(), 1U);
}

TEST(Codec, RefusesALengthOfFourGigabytes) { EXPECT_FALSE(decode_message("\x01\xff\xff\xff\xff\x0f")); }

TEST(Codec, KeepsEveryFieldOfAJob) {
  Simulator simulator(3, 4);
  auto tracker = simulator.make_tracker();
  for (int round = 0; round < 8; ++round) simulator.feed(tracker, {});
  const auto bytes = encode_moment(tracker.state(), {});
  const auto moments = decode_moments(bytes).value_or(std::vector<Moment>());
  ASSERT_EQ(moments.size(), 1U);
  EXPECT_EQ(encode_moment(moments[0].state, {}), bytes);
  EXPECT_EQ(moments[0].state.nodes[1].report->state.processes[0].wait_percent, 75);
  EXPECT_EQ(moments[0].state.nodes[1].report->state.processes[0].swap_bytes, std::nullopt);
  for (std::size_t length = 1; length < bytes.size(); length += 97) {
    EXPECT_FALSE(decode_moments(bytes.substr(0, length)));
  }
}

TEST(Codec, ASummaryOf128RanksFitsInAKilobyte) {
  Simulator simulator(10'000, 128);
  simulator.advance(2);
  EXPECT_LT(simulator.frames_of(9999, {.detailed = false}).size(), 1000U);
}

}  // namespace
}  // namespace jobtop
