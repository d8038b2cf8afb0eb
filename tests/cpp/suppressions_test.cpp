#include <gmock/gmock.h>

#include "core/error.h"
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

TEST(Suppressions, NameABadLine) {
  EXPECT_THAT([] { Suppressions::parse("race:a\n\nraces:b", "rules"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("rules:3:")));
}

}  // namespace
}  // namespace streamsan
