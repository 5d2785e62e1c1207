#include "viewer/transport/subprocess.hpp"

#include "tests/support/checks.hpp"

namespace jobtop {
namespace {

TEST(Queries, EndWhenTheirOutputHasNoEnd) {
  EventLoop loop;
  const auto answer = ask(loop, {{"cat", "/dev/zero"}}, 60);
  EXPECT_EQ(answer.status, kCannotStart);
  EXPECT_THAT(answer.output, IsEmpty());
  EXPECT_THAT(answer.errors, HasSubstr("longer than 256 MB"));
}

TEST(Queries, KeepOnlyTheEndOfTheirErrors) {
  EventLoop loop;
  const auto answer = ask(loop, {{"sh", "-c", "(head -c 9000000 /dev/zero; echo; echo last) >&2"}}, 60);
  EXPECT_LE(answer.errors.size(), 2 * kMiB);
  EXPECT_EQ(last_complaint(answer.errors), "last");
}

}  // namespace
}  // namespace jobtop
