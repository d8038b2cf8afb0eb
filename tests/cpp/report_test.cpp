#include <gmock/gmock.h>

#include "program.h"
#include "report/json.h"
#include "report/sarif.h"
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
      "  fix    make the default stream wait for stream \"loader\": after test.py:2, add\n"
      "             torch.cuda.default_stream().wait_stream(torch.cuda.current_stream())\n\n");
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

Report report_of_gaps(std::uint32_t lines) {
  Program program;
  program.launch(program.stream(), {write(kBlock)});
  program.analysis.handle(NameDefined{"scale"});
  for (std::uint32_t times = 1; times <= lines; ++times) {
    const Source source{NameId{1}, program.next_line()};
    for (std::uint32_t i = 0; i < times; ++i)
      program.analysis.handle(GapNoted{Gap::unknown_memory, source});
  }
  return {.unchecked = program.analysis.log().gaps().entries(),
          .coverage = program.analysis.coverage()};
}

TEST(Report, UncheckedWorkIsNoPlainPass) {
  EXPECT_EQ(format_summary(report_of_gaps(2), false),
            "streamsan: no races in 1 launch, but work in 2 places was not checked\n"
            "  unchecked: a kernel's pointer to unknown memory: scale (2 times)\n"
            "    at test.py:3\n"
            "  unchecked: a kernel's pointer to unknown memory: scale\n"
            "    at test.py:2\n");
  EXPECT_THAT(format_summary(report_of_gaps(9), false), HasSubstr("unchecked: and 4 more"));
}

TEST(Report, UncheckedWorkFoldsSubtractsAndSurvivesJson) {
  Report report = report_of_gaps(1);
  report.merge(report_of_gaps(2));
  const auto counts = [](const Report& each) {
    std::vector<std::uint64_t> numbers;
    for (const Unchecked& entry : each.unchecked) numbers.push_back(entry.count);
    return numbers;
  };
  EXPECT_THAT(counts(report), testing::ElementsAre(2, 2));
  EXPECT_THAT(counts(report.since(report_of_gaps(2))), testing::ElementsAre(1));
  EXPECT_EQ(report_from_json(to_json(report)).unchecked, report.unchecked);
}

TEST(Report, AnIncompleteRunNeverSaysNoRaces) {
  Report report{.coverage = {.launches = 3}, .problems = {"no CUPTI"}};
  EXPECT_EQ(format_totals(report),
            "the run was incomplete (streamsan met an error): 3 launches seen");
  report = report_of_a_race("a");
  report.incomplete = {"it crashed"};
  EXPECT_EQ(format_totals(report), "the run was incomplete (it crashed): 1 race in 2 launches");
  EXPECT_THAT(to_sarif(report, "/", "0"), HasSubstr("\"executionSuccessful\": false"));
}

TEST(Report, SarifKeepsItsFingerprints) {
  const AccessSite party{.stack = {{"/root/a.py", "f", 3, false, "y = x * é  # why"}}};
  const Report report{.findings = {{.certain = true, .parties = {party, {.op = "memcpy"}}}}};
  EXPECT_THAT(to_sarif(report, "/root", "0"),
              HasSubstr(R"("streamsan/v1": "race:a.py:f:y = x * *** <-> memcpy")"));
}

}  // namespace
}  // namespace streamsan
