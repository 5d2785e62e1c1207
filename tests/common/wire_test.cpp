#include <boost/mp11/algorithm.hpp>

#include "common/base/strings.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/codec.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/members.hpp"
#include "tests/support/simulator.hpp"
#include "viewer/stored/moments.hpp"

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

template <class T>
T filled() {
  T value;
  unsigned counter = 0;
  fill_members(value, counter);
  return value;
}

TEST(Codec, KeepsEveryMemberOfAMoment) {
  const auto moment = filled<Moment>();
  const auto bytes = encode_moment(moment.state, moment.stacks);
  EXPECT_EQ(dump_members(decode_moments(bytes).value_or(std::vector<Moment>())), dump_members(std::vector{moment}));
  for (std::size_t length = 1; length < bytes.size(); length += 97) {
    EXPECT_FALSE(decode_moments(bytes.substr(0, length)));
  }
}

TEST(Codec, KeepsEveryMemberOfEveryMessage) {
  boost::mp11::mp_for_each<Body>([]<class Kind>(const Kind& /*kind*/) {
    const auto body = filled<Kind>();
    EXPECT_EQ(dump_members(std::get<Kind>(decode_message(encode_message({"n1", body})).value_or(Message()).body)),
              dump_members(body));
  });
}

TEST(Codec, LeavesANewFieldAtItsDefaultAndSkipsAnUnknownOne) {
  OutputArchive output;
  output.record(1);
  output.record(2, std::string("from a later version"));
  output.record(3);
  InputArchive input(output.bytes);
  std::array<int, 4> read{0, -1, 0, 0};
  input.record(read[0], read[1]);
  input.record(read[2]);
  input.record(read[3]);
  EXPECT_THAT(read, ElementsAre(1, -1, 2, 3));
}

// An empty record takes one byte, so these are well formed, and only the bound on memory refuses them.
TEST(Codec, RefusesFewBytesThatWouldFillMuchMemory) {
  const auto accepts = [](std::size_t processes) {
    OutputArchive stacks;
    stacks.record(1U, std::string(processes, '\0'));
    const Message empty{"", StacksReply()};
    return decode_message(encode_message(empty).substr(0, 2) + stacks.bytes).has_value();
  };
  EXPECT_TRUE(accepts(10));
  EXPECT_FALSE(accepts(100'000));
}

TEST(Codec, ASummaryOf128RanksFitsInAKilobyte) {
  Simulator simulator(10'000, 128);
  simulator.advance(2);
  EXPECT_LT(simulator.frames_of(9999, {.detailed = false}).size(), 1000U);
}

TEST(Frames, ThatNeverEndTakeBoundedMemory) {
  FrameReader reader(true, {[](Message&&) {}});
  for (int task = 0; task < 70; ++task) reader.feed(std::to_string(task) + ": @jobtop" + std::string(kMiB, 'A') + "\n");
  EXPECT_EQ(reader.damaged_frames(), 7U);
}

}  // namespace
}  // namespace jobtop
