#include <gmock/gmock.h>

#include <random>

#include "core/error.h"
#include "fuzz_targets.h"
#include "program.h"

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
  for (const char* text : {"x = y * 2", "a <-> b", "f('#')  # why", "é\t\r", ""}) {
    const Party party{.stack = {{std::string("/root/a b/") + text, "f", 3, false, text}}};
    const Finding race{.certain = true, .parties = {party, party}};
    EXPECT_TRUE(
        Suppressions::parse(suppression_for(race, race.parties, "/root/"), "").matches(race))
        << text;
  }
}

TEST(Suppressions, AreSafeWhenMutated) {
  const std::string intact = "\xEF\xBB\xBF# known\r\nrace:b.py:f <-> a*::add\nsync: * # all\n";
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
