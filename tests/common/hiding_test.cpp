#include "common/rules/hiding.hpp"

#include "common/rules/engine.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/nodes.hpp"

namespace jobtop {
namespace {

int below(int end) { return *rc::gen::resize(100, rc::gen::inRange(0, end)); }

Finding any_finding(int node) {
  return {.kind = all_rules()[static_cast<std::size_t>(below(static_cast<int>(all_rules().size())))]->id,
          .severity = static_cast<Severity>(below(3)),
          .nodes = {std::to_string(node)},
          .ranks = {static_cast<Rank>(node)},
          .variant = static_cast<FindingVariant>(below(5))};
}

TEST(Hiding, NeverLowersTheWorstSeverity) {
  EXPECT_TRUE(rc::check([] {
    Findings findings;
    for (int left = 2 + below(8); left > 0; --left) findings.push_back(any_finding(below(2)));
    const auto worst = worst_severity(findings);
    const auto count = findings.size();
    const auto hidden = hide_symptoms(findings);
    RC_ASSERT(findings.size() + hidden.size() == count);
    for (const auto& finding : hidden) {
      RC_ASSERT(finding.hidden_by.has_value());
    }
    RC_ASSERT(worst_severity(findings) == worst);
  }));
}

TEST(Hiding, SparesEveryPairOfUnrelatedFaults) {
  for (const auto* cause : all_rules()) {
    for (const auto* effect : all_rules()) {
      const auto survivors = [&](Severity severity, const char* node, bool is_past) {
        Findings findings{
            {.kind = cause->id, .severity = severity, .nodes = {"n1"}, .ranks = {0}, .is_past = is_past},
            {.kind = effect->id, .severity = severity, .nodes = {node}, .ranks = {1}, .is_past = is_past}};
        hide_symptoms(findings);
        return findings.size();
      };
      SCOPED_TRACE(std::string(cause->name) + " and " + std::string(effect->name));
      EXPECT_EQ(survivors(Severity::kInfo, "n2", false), 2U);
      EXPECT_EQ(survivors(Severity::kWarning, "n1", true), 2U);
      EXPECT_GE(survivors(Severity::kWarning, "n2", false), cause->holds_up_job || effect->holds_up_job ? 1U : 2U);
    }
  }
}

TEST(Hiding, LetsANappingRankHideNoImbalanceAndAnOldKillNoDeadlock) {
  Findings findings{{.kind = kOddRank.id, .nodes = {"n1"}, .ranks = {0}},
                    {.kind = kImbalance.id, .severity = Severity::kWarning, .nodes = {"n1"}, .ranks = {2}}};
  hide_symptoms(findings);
  EXPECT_EQ(verdict_of({.findings = findings}), "imbalance warning 2; odd-rank info 0");
  findings = {{.kind = kOomKill.id, .severity = Severity::kCritical, .nodes = {"n1"}},
              {.kind = kStalled.id, .severity = Severity::kWarning, .nodes = {"n1"}, .variant = FindingVariant::kHang}};
  hide_symptoms(findings);
  EXPECT_EQ(verdict_of({.findings = findings}), "oom-kill critical; stalled warning");
}

TEST(Merging, KeepsTwoDifferentLimitsApart) {
  std::vector nodes(2, make_node(1, 1));
  nodes[0].resources = {{ResourceKind::kOpenFiles, 1024, 1024}};
  nodes[1].resources = {{ResourceKind::kUserTasks, 64, 64}};
  const auto state = judge_for(nodes, 1);
  ASSERT_EQ(verdict_of(state), "limit warning; limit warning");
  EXPECT_THAT(state.findings[0].nodes, ElementsAre("n1"));
}

}  // namespace
}  // namespace jobtop
