#include <algorithm>
#include <csignal>
#include <set>

#include "common/base/host_list.hpp"
#include "common/base/id_set.hpp"
#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"
#include "common/rules/engine.hpp"
#include "common/settings/settings.hpp"
#include "common/system/child.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/parsers.hpp"

namespace jobtop {
namespace {

TEST(IdSet, AgreesWithAPlainSet) {
  EXPECT_TRUE(rc::check([](const std::set<std::uint8_t>& left, const std::set<std::uint8_t>& right) {
    IdSet a;
    IdSet b;
    for (const auto id : left) a.insert(id);
    for (const auto id : right) b.insert(id);
    auto both = a;
    both |= b;
    for (unsigned id = 0; id < 256; ++id) {
      const bool in_left = left.contains(static_cast<std::uint8_t>(id));
      const bool in_right = right.contains(static_cast<std::uint8_t>(id));
      RC_ASSERT((a & b).contains(id) == (in_left && in_right));
      RC_ASSERT((a - b).contains(id) == (in_left && !in_right));
      RC_ASSERT(both.contains(id) == (in_left || in_right));
    }
    RC_ASSERT(a.size() == left.size());
    RC_ASSERT(IdSet::parse(a.to_string()) == a);
  }));
}

TEST(IdSet, RefusesMalformedLists) {
  for (const auto* list : {"3-1", "a", "1-", "-1", "0-99999999999"}) EXPECT_FALSE(IdSet::parse(list)) << list;
}

TEST(HostList, ExpandsAndCompresses) {
  EXPECT_THAT(expand_hosts("a,n[08-10,12],a"), ElementsAre("a", "n08", "n09", "n10", "n12"));
  EXPECT_EQ(compress_hosts(expand_hosts("n[1-3,7],login")), "n[1-3,7],login");
  EXPECT_TRUE(rc::check([](const std::set<std::uint16_t>& numbers) {
    std::vector<std::string> hosts{"login"};
    for (const auto number : numbers) {
      hosts.push_back((number % 3 == 0 ? "gpu0" : "n") + std::to_string(number % 200) + (number % 7 == 0 ? "-ib" : ""));
    }
    std::sort(hosts.begin(), hosts.end());
    hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
    RC_ASSERT(expand_hosts(compress_hosts(hosts)) == hosts);
  }));
}

TEST(HostList, RefusesOptionsCommandsAndHugeRanges) {
  for (const auto* list : {"-oProxyCommand=x", "a;b", "$(id)", "n[1-99999999999]", "n[1-1000][1-1000]", "n[1-", ""}) {
    EXPECT_THROW(expand_hosts(list), UsageError) << list;
  }
}

TEST(HostFile, ReadsWhatLaunchersAndEditorsWrite) {
  for (const auto* text : {"n1 slots=2\nn2 slots=2 max_slots=4\n", "n1:2\nn2:2", "n1:2,n2:2", "n[1-2]:4",
                           "rank 0=n1 slot=0\nRank 1 = n2 slot=0:1\n", "n1\nn1\nn2\nn2\n",
                           "\xEF\xBB\xBF# rack\r\n\r\n  n1  # first\r\nn2\t\r\n"}) {
    EXPECT_THAT(parse_host_file(text, "hosts"), ElementsAre("n1", "n2")) << text;
  }
  EXPECT_THAT(error_of([] { parse_host_file("n1\n-bad\n", "hosts"); }), HasSubstr("hosts:2"));
}

TEST(SafeText, LeavesNoControlCharacter) {
  EXPECT_EQ(printable("a\x1b[2J\n\xff"), "a^[[2J^J\xEF\xBF\xBD");
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    for (const char32_t glyph : printable_code_points(bytes)) {
      RC_ASSERT((glyph >= 0x20 && (glyph < 0x7F || glyph >= 0xA0)));
    }
    RC_ASSERT(printable(printable(bytes)) == printable(bytes));
  }));
}

TEST(Strings, QuotingSurvivesARealShell) {
  const std::string awkward = "it's $(id) `id` \"a b\" \\ * ;\n-x";
  EXPECT_EQ(capture(Command{"sh", "-c", shell_command({"printf", "%s", awkward})}, 10).output, awkward);
}

TEST(Settings, RefusesAWrongOneWithFileAndLine) {
  const auto error_for = [](std::string_view text) {
    auto settings = default_settings();
    return error_of([&] { apply_settings(settings, text, "my.toml"); });
  };
  EXPECT_THAT(error_for("[watch]\n\ninterval = -1\n"),
              HasSubstr("my.toml:3: watch.interval must be a number from 0.1"));
  EXPECT_THAT(error_for("interval = 1\n"), HasSubstr("write interval under [watch]"));
  EXPECT_THAT(error_for("[findings]\nsilence = [\"nonsense\"]\n"), HasSubstr("'nonsense' is none"));
  EXPECT_THAT(error_for("[watch\n"), HasSubstr("my.toml:1"));
}

TEST(Settings, ReadsAFileAsUsersSaveIt) {
  auto settings = default_settings();
  apply_settings(settings,
                 "\xEF\xBB\xBF# mine\r\n\r\n[Watch]\r\nInterval = 5 # slow\r\n[findings]\r\nsilence = [\"Idle-Cores\"]",
                 "my.toml");
  EXPECT_EQ(settings.interval, 5);
  EXPECT_THAT(settings.thresholds.silenced, ElementsAre(kIdleCores.id));
  EXPECT_EQ(settings.thresholds[kWaitPercent], 20);
}

TEST(Parsers, SurviveArbitraryInput) {
  const std::vector<std::string> pieces{"1",
                                        " ",
                                        "\n",
                                        ":",
                                        "(",
                                        ")",
                                        "[",
                                        "]",
                                        "-",
                                        ",",
                                        "/job_1/step_0",
                                        "cpu",
                                        "@jobtop1:",
                                        ";",
                                        "0: ",
                                        "$",
                                        "#00",
                                        "\x1f",
                                        "99999999999999999999",
                                        "process rank 1 exited on signal on node ",
                                        "srun: error: : task 1",
                                        " - cgroup2 a b"};
  EXPECT_TRUE(rc::check([&](const std::string& noise) {
    const auto text = join(*rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces)), "");
    for (unsigned parser = 0; parser < kParserCount; ++parser) {
      feed_parser(parser, text);
      feed_parser(parser, noise);
    }
  }));
}

TEST(Children, AStatusThatCannotBeHadIsNoSuccess) {
  EXPECT_NE(wait_for_exit(getppid(), 0), 0);
  std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(capture(Command{"sh", "-c", "exit 7"}, 10).status, 7);
}

TEST(Settings, ExpandTheHomeFolder) {
  setenv("HOME", "/usr", 1);
  auto settings = default_settings();
  apply_settings(settings, "[launch]\ncollector = '~/c'\nssh = 'ssh -F ~/f a~'\n[debugger]\ncommand = ['~/gdb']",
                 "my.toml");
  EXPECT_EQ(settings.collector, "/usr/c");
  EXPECT_THAT(settings.ssh, ElementsAre("ssh", "-F", "/usr/f", "a~"));
  EXPECT_THAT(settings.debugger, ElementsAre("/usr/gdb"));
}

TEST(Settings, RefuseAKeyOfEndlessParts) {
  const auto error_with = [](std::size_t parts) {
    auto settings = default_settings();
    return error_of([&] { apply_settings(settings, join(std::vector<std::string>(parts, "a"), ".") + " = 1", "f"); });
  };
  EXPECT_THAT(error_with(5000), HasSubstr("there is no setting a.a"));
  EXPECT_THAT(error_with(300'000), HasSubstr("over 5000 dots"));
}

}  // namespace
}  // namespace jobtop
