#include "report/sarif.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/suppressions.h"
#include "report/text.h"

namespace streamsan {
namespace {

using Json = nlohmann::ordered_json;

// In SARIF's plain text, braces are placeholders, and brackets before a parenthesis make a link.
Json message(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (c == '(' && plain.ends_with(']')) plain += ' ';
    plain.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return {{"text", plain}};
}

std::string percent_encoded(std::string_view path) {
  std::string encoded;
  for (const unsigned char c : path) {
    const bool is_safe =
        c < 0x80 && (std::isalnum(c) != 0 || std::string_view("/-._~").find(static_cast<char>(c)) !=
                                                 std::string_view::npos);
    encoded += is_safe ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return encoded;
}

class SarifWriter {
 public:
  explicit SarifWriter(const std::string& root) : root_(root.ends_with('/') ? root : root + "/") {}

  Json run(const Report& report, const std::string& version) {
    Json results = Json::array();
    for (const Finding& finding : report.findings) results.push_back(result(finding));
    Json notifications = Json::array();
    for (const std::string& problem : report.problems)
      notifications.push_back({{"level", "error"}, {"message", message(problem)}});
    for (const std::string& limit : format_limits(report))
      notifications.push_back({{"level", "note"}, {"message", message(limit)}});
    return {
        {"tool", {{"driver", {{"name", "streamsan"}, {"version", version}, {"rules", rules_}}}}},
        {"originalUriBaseIds", {{"SRCROOT", {{"uri", "file://" + percent_encoded(root_)}}}}},
        {"invocations", Json::array({{{"executionSuccessful", report.problems.empty()},
                                      {"toolExecutionNotifications", notifications}}})},
        {"results", results},
        {"properties", {{"launches", report.coverage.launches}}}};
  }

 private:
  [[nodiscard]] Json location(const Frame& frame) const {
    std::string_view path = frame.file;
    if (path.starts_with(root_)) path.remove_prefix(root_.size());
    Json physical{
        {"artifactLocation", path.starts_with('/')
                                 ? Json{{"uri", "file://" + percent_encoded(path)}}
                                 : Json{{"uri", percent_encoded(path)}, {"uriBaseId", "SRCROOT"}}}};
    if (frame.line > 0) physical["region"] = {{"startLine", frame.line}};
    if (frame.line > 0 && !frame.source.empty())
      physical["region"]["snippet"] = {{"text", frame.source}};
    return {{"physicalLocation", physical},
            {"logicalLocations", Json::array({{{"name", frame.function}}})}};
  }

  static std::string describe(const Party& party) {
    return fmt::format("{} at {} by {} on {}", party.action, short_location(party.stack),
                       party.op.empty() ? "the program" : party.op, party.stream.phrase);
  }

  void add_related(Json& result, const Party& party) const {
    if (party.stack.empty()) return;
    Json related = location(*site_of(party.stack));
    related["id"] = result["relatedLocations"].size() + 1;
    related["message"] = message(describe(party));
    result["relatedLocations"].push_back(related);
  }

  Json result(const Finding& finding) {
    const Category category = category_of(finding);
    const std::string rule = fmt::format(
        "{}/{}", finding.kind == Kind::race ? "race" : name_of(category), finding.cause);
    if (std::ranges::none_of(rules_, [&](const Json& each) { return each["id"] == rule; })) {
      rules_.push_back({{"id", rule}, {"shortDescription", message(finding.message)}});
    }
    std::string text = fmt::format("{}{}.", category == Category::possible ? "Possible race: " : "",
                                   finding.message);
    for (const Party& party : finding.parties) text += fmt::format("\n{}.", describe(party));
    if (!finding.note.empty()) text += fmt::format("\nCause: {}.", finding.note);
    Json result{{"ruleId", rule},
                {"level", category == Category::race   ? "error"
                          : category == Category::sync ? "note"
                                                       : "warning"},
                {"message", message(fmt::format("{}\nFix: {}.", text, finding.fix))},
                {"occurrenceCount", std::max<std::uint64_t>(finding.count, 1)},
                {"partialFingerprints",
                 {{"streamsan/v1", suppression_for(finding, finding.parties, root_)}}}};
    for (const Party& party : finding.parties) {
      if (party.stack.empty()) continue;
      result["locations"] =
          Json::array({location(*site_of(party.stack))});  // the fix goes before the last
      add_related(result, party);
    }
    for (const RelatedRace& race : finding.related) {
      for (const Party& party : race.parties) add_related(result, party);
    }
    return result;
  }

  std::string root_;
  Json rules_ = Json::array();
};

}  // namespace

std::string to_sarif(const Report& report, const std::string& root, const std::string& version) {
  const Json log{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                 {"version", "2.1.0"},
                 {"runs", Json::array({SarifWriter(root).run(report, version)})}};
  return log.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace streamsan
