#include <gmock/gmock.h>

#include <random>

#include "base/error.h"
#include "fuzz_targets.h"
#include "program.h"
#include "report/baseline.h"

namespace streamsan {
namespace {

bool suppresses_a_race(std::string_view text) {
  Program program(Suppressions::parse(text, "rules"));
  program.launch(program.stream(), {write(kBlock)});
  program.launch(program.stream(), {write(kBlock)});
  EXPECT_EQ(program.analysis.coverage().suppressed + program.verdicts().size(), 1U);
  return program.verdicts().empty();
}

TEST(Suppressions, MatchFunctionsFilesAndLines) {
  for (const char* rule : {"race:step", "race:st*", "race:test.py", "race:home/*.py",
                           "race:test.py:2", "race:test.py:step"}) {
    EXPECT_TRUE(suppresses_a_race(rule)) << rule;
  }
  for (const char* rule :
       {"", "race:ste", "race:est.py", "race:test.py:3", "possible:*", "hazard:*"}) {
    EXPECT_FALSE(suppresses_a_race(rule)) << rule;
  }
}

TEST(Suppressions, ReadUntidyFilesLikeCleanOnes) {
  EXPECT_TRUE(suppresses_a_race("\xEF\xBB\xBF# known\r\n\r\n  Race : step \t# why\r\n"));
}

TEST(Suppressions, APairMustMatchBothSidesInEitherOrder) {
  EXPECT_TRUE(suppresses_a_race("race:test.py:2 <-> test.py:1"));
  EXPECT_FALSE(suppresses_a_race("race:test.py:2 <-> test.py:2"));
}

TEST(Suppressions, AWrittenRuleMatchesItsFindingWhateverTheText) {
  for (const char* text :
       {"x = y * 2", "a <-> b", "f('#')  # why", "é\t\r", "", "\"\\", "cut \xC3"}) {
    const AccessSite party{.stack = {{std::string("/root/a b/") + text, "f", 3, false, text}}};
    const Finding race{.certain = true, .parties = {party, party}};
    EXPECT_TRUE(Suppressions::parse(suppression_for(Category::race, race.parties, "/root/"), "")
                    .matches(race))
        << text;
  }
}

Finding race_at(const std::string& source, const std::string& file = "/root/a.py") {
  const AccessSite party{.op = "aten::add", .stack = {{file, "f", 3, false, source}}};
  return {.certain = true, .parties = {party, party}};
}

bool baseline_hides(const Finding& accepted, const Finding& later) {
  return Suppressions::parse(suppression_for(Category::race, accepted.parties, "/root/"), "")
      .matches(later);
}

TEST(Suppressions, AWrittenRuleMatchesNoOtherText) {
  for (const auto& [accepted, later] :
       std::vector<std::pair<std::string, std::string>>{{"y = x * x", "y = x + 5 - x"},
                                                        {"y = x  # why", "y = x + 1"},
                                                        {"f(' #1')", "f(' #2')"},
                                                        {"y = x // 2", "y = x // 3"},
                                                        {"é = x", "ü = x"}}) {
    EXPECT_FALSE(baseline_hides(race_at(accepted), race_at(later))) << accepted;
  }
}

TEST(Suppressions, AWrittenRuleIgnoresCommentsAndLeadingFolders) {
  EXPECT_TRUE(baseline_hides(race_at("y = x  # why"), race_at("y = x", "/ci/job/a.py")));
  EXPECT_TRUE(
      baseline_hides(race_at("f(x);", "/root/a.cu"), race_at("f(x);  // why", "/root/a.cu")));
  EXPECT_FALSE(baseline_hides(race_at("y = x"), race_at("y = x", "/root/data.py")));
}

TEST(Suppressions, AWrittenRuleMatchesOnlyAtTheSite) {
  Finding deeper = race_at("step()");
  for (AccessSite& party : deeper.parties)
    party.stack.insert(party.stack.begin(), {"/root/a.py", "step", 9, false, "x += 1"});
  EXPECT_FALSE(baseline_hides(race_at("step()"), deeper));
}

TEST(Suppressions, ALineWithoutTextGoesByItsNumber) {
  Finding next = race_at("");
  next.parties[1].stack[0].line = 4;
  EXPECT_FALSE(baseline_hides(race_at(""), next));
}

TEST(Suppressions, QuotedAndBarePatternsMix) {
  const Finding race = race_at("y = g(\"#\") * x");
  for (const char* rule : {R"(race:a.py:f:y = g("*") * x)", R"(race:a.py:f:y = * <-> f # old)",
                           R"( Race : "a.py:f:y = g(\"#\") * x"  # why)",
                           R"(race:"a.py:f:y = g(\"#\") * x"<->aten::*)",
                           R"(race:f <-> "a.py:f:y = g(\"#\") * x" # <-> "no")"}) {
    EXPECT_TRUE(Suppressions::parse(rule, "").matches(race)) << rule;
  }
  for (const char* rule : {R"(race:"a.py:f:y = *")", R"(race:"f")", R"(race:"a.py)"}) {
    EXPECT_FALSE(Suppressions::parse(rule, "").matches(race)) << rule;
  }
}

TEST(Suppressions, ABaselineAddsOnlyWhatNoRuleAccepts) {
  const Report report{.findings = {race_at("y = x * x"), race_at("z = x")}};
  const auto old = Suppressions::parse("race:a.py:f:y = x * x <-> a.py:f:y = x * x", "");
  EXPECT_THAT(new_rules_for(report, old, "/root/"),
              testing::ElementsAre(R"(race:"a.py:f:z = x" <-> "a.py:f:z = x")"));
}

TEST(Suppressions, UncheckedWorkIsNamedByItsGapSubjectOrLine) {
  const Unchecked entry{"unknown-launch", "scale", "", {{"/root/a.py", "f", 3, false, "g(x)"}}};
  for (const std::string& rule :
       {suppression_for(entry, "/root/"), std::string("unchecked:unknown-launch"),
        std::string("unchecked:scale"), std::string("unchecked:unknown-* <-> a.py:3")}) {
    EXPECT_TRUE(Suppressions::parse(rule, "").matches(entry)) << rule;
  }
  EXPECT_FALSE(Suppressions::parse("race:*\nunchecked:ipc-memory <-> a.py", "").matches(entry));
}

TEST(Suppressions, AreSafeWhenMutated) {
  const std::string intact =
      "\xEF\xBB\xBF# known\r\nrace:b.py:f <-> a*::add\nsync: * # all\n"
      "race:\"b.py:f:x = y * 2\" <-> \"\\\"#\" # quoted\n";
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string text = intact;
    for (int left = 3; left > 0; --left)
      text[random() % text.size()] = intact[random() % intact.size()];
    accepted += check_suppressions(text) ? 1 : 0;
  }
  EXPECT_THAT(accepted, testing::AllOf(testing::Gt(100), testing::Lt(1900)));
}

TEST(Suppressions, NameABadLine) {
  EXPECT_THAT([] { Suppressions::parse("race:a\n\nraces:b", "rules"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("rules:3:")));
}

}  // namespace
}  // namespace streamsan
