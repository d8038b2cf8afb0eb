#include "session/outcome.h"

#include <gmock/gmock.h>

namespace streamsan {
namespace {

std::vector<std::string> categories_that_fail(Report report) {
  std::vector<std::string> failing;
  for (const std::string& name : FailOn::known_names()) {
    Report judged = report;
    judged.set_fail_on(FailOn::named({name}));
    if (judged.fails()) failing.push_back(name);
  }
  report.set_fail_on({});
  EXPECT_FALSE(report.fails());
  return failing;
}

TEST(FailOn, SelectsAFindingByItselfOrByTheRacesThatItHolds) {
  using testing::ElementsAre;
  const Finding masking{.kind = Kind::sync, .prevented = {{.parties = {{}, {}}}}};
  EXPECT_THAT(categories_that_fail({}), ElementsAre());
  EXPECT_THAT(categories_that_fail({.findings = {{.certain = true}}}), ElementsAre("race"));
  EXPECT_THAT(categories_that_fail({.findings = {{.certain = false}}}), ElementsAre("possible"));
  EXPECT_THAT(categories_that_fail({.findings = {{.related = {{.certain = true}}}}}),
              ElementsAre("race", "possible"));
  EXPECT_THAT(categories_that_fail({.findings = {{.kind = Kind::hazard}}}), ElementsAre("hazard"));
  EXPECT_THAT(categories_that_fail({.findings = {{.kind = Kind::sync}}}), ElementsAre("sync"));
  EXPECT_THAT(categories_that_fail({.findings = {masking}}), ElementsAre("sync", "masked"));
  EXPECT_THAT(categories_that_fail({.masked = {masking}}), ElementsAre("masked"));
  EXPECT_THAT(categories_that_fail({.unchecked = {{}}}), ElementsAre("unchecked"));
}

TEST(Outcome, AFindingOutranksAProblemUnlessItIsAccepted) {
  const auto status = [](Report report, const Options& options, bool has_lost_finding = false) {
    conclude_run(report, options);
    return exit_status_of(report, options, has_lost_finding);
  };
  const Report race{.findings = {{.certain = true}}, .coverage = {.launches = 2}};
  EXPECT_EQ(status({}, {}), 0);
  EXPECT_EQ(status({}, {}, true), kFindingExitStatus);
  EXPECT_EQ(status(race, {.min_launches = 3}), kFindingExitStatus);
  EXPECT_EQ(status(race, {.fail_on = {Category::hazard}, .min_launches = 2}), 0);
  EXPECT_EQ(status(race, {.write_suppressions = "known"}, true), 0);
  EXPECT_EQ(status(race, {.write_suppressions = "known", .min_launches = 3}), kFailureExitStatus);
}

}  // namespace
}  // namespace streamsan
