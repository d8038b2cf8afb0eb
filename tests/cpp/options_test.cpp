#include "session/options.h"

#include <gmock/gmock.h>

#include <set>

#include "base/error.h"
#include "session/option_table.h"

namespace streamsan {
namespace {

void change_option(const OptionSpec& /*spec*/, bool& value) { value = !value; }
void change_option(const OptionSpec& spec, std::unsigned_integral auto& value) {
  value = spec.most.value_or(7);
}
void change_option(const OptionSpec& spec, std::string& value) {
  value = spec.choices.empty() ? "/a \"b\"/é" : spec.choices.back();
}
void change_option(const OptionSpec& spec, std::vector<std::string>& values) {
  values = spec.choices.empty() ? std::vector<std::string>{"a", "b==1"} : spec.choices;
}
void change_option(const OptionSpec& /*spec*/, FailOn& value) { value = {}; }

Options implied_by(std::string_view json) {
  Options options = Options::parse(json);
  options.apply_implications();
  return options;
}

TEST(Options, EachOneSurvivesJson) {
  EXPECT_EQ(Options().to_json(), "{}");
  for_each_option([](const OptionSpec& spec, auto member) {
    Options options;
    change_option(spec, options.*member);
    EXPECT_NE(options, Options()) << spec.name;
    EXPECT_EQ(Options::parse(options.to_json()), options) << spec.name;
  });
}

TEST(Options, AFileNameNeedNotBeUtf8) {
  const Options options{.record = "/tmp/caf\xe9.rec"};
  EXPECT_EQ(Options::parse(options.to_json()).record, options.record);
}

TEST(Options, AMistakeIsNamed) {
  for (const auto& [json, message] : std::vector<std::pair<std::string, std::string>>{
           {R"({"gaurds": false})", "there is no option 'gaurds'"},
           {R"({"guards": 0})", "bad options: guards: "},
           {R"({"record": 3})", "bad options: record: "},
           {R"({"virtual_devices": 17})", "virtual_devices: expected a whole number up to 16"},
           {R"({"min_launches": -1})", "min_launches: expected a whole number"},
           {R"({"syncs": "all"})", "syncs: 'all' is not one of report, warn, error"},
           {R"({"nvtx_scopes": ["ops"]})", "nvtx_scopes: 'ops' is not one of op, "},
           {R"({"fail_on": ["races"]})", "fail_on: unknown kind of finding: races"},
           {"[]", "bad options: "},
           {"{", "bad options: "}}) {
    EXPECT_THAT([&text = json] { Options::parse(text); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(message)));
  }
}

TEST(Options, SomeImplyOthers) {
  EXPECT_EQ(implied_by("{}"), Options());
  EXPECT_EQ(implied_by(R"({"virtual_gpu": true})").virtual_devices, 1U);
  EXPECT_EQ(implied_by(R"({"virtual_gpu": true, "virtual_devices": 3})").virtual_devices, 3U);
  EXPECT_FALSE(implied_by(R"({"guard_host": true, "guards": false})").guard_host);
  EXPECT_TRUE(implied_by(R"({"fail_on": ["sync"]})").report_syncs);
  EXPECT_EQ(implied_by(R"({"syncs": "error"})").sync_mode, 2U);
  EXPECT_TRUE(implied_by(R"({"nvtx_scopes": ["op"]})").nvtx);
  const Options page = implied_by(R"({"html_file": "a.html"})");
  EXPECT_TRUE(page.timeline && page.report_syncs);
}

TEST(Options, EachHasItsHelpAndAFlagOfItsOwn) {
  std::set<std::string> flags;
  for_each_option([&](const OptionSpec& spec, auto /*member*/) {
    EXPECT_NE(spec.help, "") << spec.name;
    EXPECT_TRUE(spec.flag.empty() || flags.insert(spec.flag).second) << spec.name;
  });
}

}  // namespace
}  // namespace streamsan
