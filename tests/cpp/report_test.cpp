#include <gmock/gmock.h>

#include "program.h"
#include "report/json.h"
#include "report/text.h"

namespace streamsan {
namespace {

using testing::HasSubstr;
using testing::Not;

Report report_of_a_race(const std::string& stream_name) {
  Program program;
  const StreamId side = program.stream();
  program.analysis.handle(StreamDescribed{side, stream_name});
  program.allocate(kBlock, side);
  program.launch(side, {write(kBlock)});
  program.launch(program.stream(StreamKind::legacy), {read(kBlock)});
  return {.findings = program.analysis.findings(),
          .coverage = program.analysis.coverage(),
          .processes = 1};
}

TEST(Report, ReadsAsDocumented) {
  EXPECT_EQ(
      format_finding(report_of_a_race("loader").findings.at(0), false),
      "race: a stream reads memory that another stream has yet to write\n"
      "  write  test.py:2\n"
      "         on stream \"loader\"\n"
      "  read   test.py:3\n"
      "         on the default stream\n"
      "  memory 1024 bytes, allocated at test.py:1 on stream \"loader\"\n"
      "  fix    make the default stream wait for stream \"loader\" after test.py:2 and before "
      "test.py:3\n\n");
}

TEST(Report, AUsersTextCannotSteerTheTerminal) {
  const Finding finding = report_of_a_race("\x1b[2J").findings.at(0);
  EXPECT_THAT(format_finding(finding, true), Not(HasSubstr("\x1b[2J")));
  EXPECT_THAT(format_finding(finding, true), HasSubstr("\x1b[1;31mrace"));
}

TEST(Report, SurvivesJson) {
  const Report report = report_of_a_race("\"a\\b\"");
  const Report again = report_from_json(to_json(report));
  EXPECT_EQ(again.findings, report.findings);
  EXPECT_EQ(again.coverage, report.coverage);
}

TEST(Report, FoldsEqualFindingsOfSeveralProcesses) {
  Report report = report_of_a_race("a");
  report.merge(report_of_a_race("b"));
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(report.findings[0].count, 2U);
  EXPECT_THAT(format_summary(report, false), HasSubstr("1 race in 4 launches of 2 processes"));
}

TEST(Report, NeverSaysNoRacesOfNoWork) {
  EXPECT_EQ(format_summary({}, false),
            "streamsan: no CUDA work was seen, so nothing was checked\n");
}

}  // namespace
}  // namespace streamsan
